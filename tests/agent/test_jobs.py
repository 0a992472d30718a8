import subprocess
import sys
from pathlib import Path


def test_the_evaluation_passes_a_recorded_solution(home):
    script = Path(__file__).parents[2] / "bench" / "jobs.py"
    done = subprocess.run([sys.executable, script, "--replay", "password"], capture_output=True, text=True)
    assert done.stdout.startswith("password  pass  4 steps, 5 calls"), done.stdout + done.stderr
