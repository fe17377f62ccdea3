"""Power analysis: how many tasks, configurations and trials a benchmark needs.

It has nothing to do with a study's plan, which `sim.studies` reads.
"""
