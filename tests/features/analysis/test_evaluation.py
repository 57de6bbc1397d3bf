import subprocess
import sys

from tests.support.analyst import decision, launch_sweeper
from tests.support.sandbox import REPOSITORY


def test_the_evaluation_credits_planted_findings_and_no_others(model_server):
    model_server.default = launch_sweeper(invented=[decision("we hire a band")])
    script = REPOSITORY / "benchmarks" / "analysis_quality.py"
    table = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    assert "| Decisions | 3 of 18 | 3 of 12 |" in table
    assert "| Reversals | 1 of 3 | 1 of 1 |" in table
    assert "| Contradictions | 1 of 3 | 2 of 2 |" in table
    assert "| Owners | 1 of 9 | 1 of 1 |" in table
    assert "Quotes: 5 verified, 9 unverified" in table
