import subprocess
import sys

from tests.deploy.files import DEPLOY


def test_systemd_has_no_complaint_about_the_unit(program, tmp_path):
    """It passes over a misspelt setting with only a warning, so any mention of the unit is a failure."""
    unit = tmp_path / "barcast.service"
    unit.write_text((DEPLOY / "systemd" / unit.name).read_text().replace("/opt/barcast", sys.prefix))
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr
