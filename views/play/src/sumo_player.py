"""Moves SUMO's vehicles just as the trace beside this file does. The arguments are SUMO's command, or none."""

import os
import sys
from pathlib import Path
from xml.etree import ElementTree

sys.path.append(os.path.join(os.environ.get("SUMO_HOME", "/usr/share/sumo"), "tools"))
import traci

own = Path(__file__)
command = sys.argv[1:] or ["sumo-gui", "--delay", "500"]
traci.start([*command, "--net-file", str(own.with_suffix(".net.xml")), "--collision.action", "warn"])
traci.route.add("along", ["road"])
present: set[str] = set()
for moment in ElementTree.parse(own.with_suffix(".xml")).getroot():
    if (time := float(moment.attrib["time"])) > traci.simulation.getTime():
        traci.simulationStep(time)
    vehicles = {vehicle.attrib["id"]: vehicle.attrib for vehicle in moment}
    for name in present - set(vehicles):
        traci.vehicle.remove(name)
    for name, at in vehicles.items():
        if name not in present:
            traci.vehicle.add(name, "along")
        traci.vehicle.moveToXY(name, "road", -1, float(at["x"]), float(at["y"]), 90, keepRoute=1)
        traci.vehicle.setSpeedMode(name, 0)
        traci.vehicle.setSpeed(name, float(at["speed"]))
    present = set(vehicles)
    traci.simulationStep()
traci.close()
