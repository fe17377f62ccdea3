import graphlib

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those only for types, count too."""
    graph = grimp.build_graph("sim", cache_dir=None)
    imports = {
        name: graph.find_modules_directly_imported_by(name) - {name} for name in graph.modules
    }
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("sim.model.world") < order.index("sim.studies.setting")
