"""Real results as Trajectories."""

from sim.readers.assembling import Origin as Origin
from sim.readers.assembling import Results as Results
from sim.readers.joining import MAX_NAMES as MAX_NAMES
from sim.readers.source import Stated as Stated
