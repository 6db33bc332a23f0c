"""The agent of night.py. It only edits files, as a real one would: wipgate does the git."""

import json
import os
import re
import sys
from pathlib import Path

task, job = os.environ["WIPGATE_TASK"], Path(os.environ["WIPGATE_JOB_DIR"])
menu, hours = Path("menu.txt"), Path("hours.txt")

if task == "prices":
    (job / "result.json").write_text(json.dumps({"verdict": "blocking", "report": "In euros or in dollars?"}))
elif task == "hours" and not hours.exists():
    hours.write_text("Weekdays, 8 to 18\n")
    sys.exit("Crashed halfway.")
elif task == "hours":  # The next attempt finds the first one's files.
    hours.write_text(hours.read_text() + "Weekends, 10 to 16\n")
elif "menu.txt" in (job / "feedback").read_text():  # It names a conflict. Keep both sides.
    menu.write_text(re.sub(r"(?m)^[<=>|]{7}.*\n", "", menu.read_text()))
else:
    menu.write_text(menu.read_text() + f"{task}\n")
