"""Prints as JSON what the sound mode of stormpy 2 finds for an export: `storm.py MODEL.prism MODEL.props`."""

import importlib
import json
import sys
import time
from pathlib import Path


def main() -> None:
    storm = importlib.import_module("stormpy")
    environment = storm.environments.sound()
    # The precision of long-run averages cannot be set from Python, and stays at its default of 1e-6.
    for solver in (environment.solver().native(), environment.solver().min_max()):
        solver.precision = storm.Rational("1/10000000")
    started = time.perf_counter()
    program = storm.parse_prism_program(sys.argv[1], prism_compatibility=True)
    properties = storm.parse_properties(Path(sys.argv[2]).read_text(), program)
    model = storm.build_model(program, properties)
    values = {}
    for wanted in properties:
        result = storm.model_checking(model, wanted, only_initial_states=True, environment=environment)
        values[wanted.get_name()] = float(result.get_value(model.initial_states[0]))
    print(json.dumps({"states": model.nr_states, "seconds": time.perf_counter() - started, "values": values}))


if __name__ == "__main__":
    main()
