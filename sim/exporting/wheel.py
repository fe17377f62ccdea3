"""The running trajsim as a wheel, so that an export can be checked by the code that made it."""

import base64
import hashlib
import io
import zipfile
from importlib import metadata
from pathlib import Path

import sim
from sim.output.text import csv_text

NAME = f"trajsim-{sim.__version__}-py3-none-any.whl"
_INFO = f"trajsim-{sim.__version__}.dist-info"
_PACKAGE = Path(sim.__file__).parent
_BUNDLED_STUDIES = ("prereg", "experiments", "outputs")
_TAGS = "Wheel-Version: 1.0\nGenerator: trajsim\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build() -> bytes | None:
    """The same bytes every time. None if trajsim runs without having been installed."""
    try:
        installed = metadata.distribution("trajsim")
    except metadata.PackageNotFoundError:
        return None
    fields = ["Metadata-Version: 2.1", "Name: trajsim", f"Version: {sim.__version__}"]
    for key in "Requires-Python", "Provides-Extra", "Requires-Dist":
        fields += [f"{key}: {value}" for value in installed.metadata.get_all(key, [])]
    files = _sources() | {
        f"{_INFO}/METADATA": "".join(f"{line}\n" for line in fields).encode(),
        f"{_INFO}/WHEEL": _TAGS.encode(),
        f"{_INFO}/entry_points.txt": (installed.read_text("entry_points.txt") or "").encode(),
    }
    first, *rest = [(name, _digest(content), str(len(content))) for name, content in files.items()]
    files[f"{_INFO}/RECORD"] = csv_text(first, [*rest, (f"{_INFO}/RECORD", "", "")]).encode()

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # undated
    return buffer.getvalue()


def _sources() -> dict[str, bytes]:
    sources = {}
    for path in sorted(_PACKAGE.rglob("*")):
        parts = path.relative_to(_PACKAGE).parts
        is_cache = any(part.startswith((".", "__pycache__")) for part in parts)
        if path.is_file() and not is_cache and parts[0] not in _BUNDLED_STUDIES:
            sources["/".join(["sim", *parts])] = path.read_bytes()
    return sources


def _digest(content: bytes) -> str:
    encoded = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
    return f"sha256={encoded.decode().rstrip('=')}"
