import subprocess
import sys

HALF_IMPORTED = """
import sys, threading, time
from backtrail.base.log import log_step

class Slow:
    def find_spec(self, name, *_):
        if name == "string":  # logging imports it before it defines anything
            halfway.set()
            time.sleep(0.2)

halfway = threading.Event()
sys.meta_path.insert(0, Slow())
threading.Thread(target=__import__, args=["logging"]).start()
assert halfway.wait(60)
log_step("searched")
print("logged")
"""


def test_a_step_is_logged_while_another_thread_imports_logging():
    assert subprocess.check_output([sys.executable, "-c", HALF_IMPORTED], text=True) == "logged\n"
