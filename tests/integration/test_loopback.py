"""Every test's processes are watched for addresses beyond loopback. These show that the watch works."""

import pytest

from tests.integration.machines import Machine

pytestmark = pytest.mark.integration


def test_the_watch_refuses_and_records_an_outside_address(tmp_path):
    """The event that a connection would raise is raised by hand, so no socket is opened."""
    machine = Machine(tmp_path)
    code = "import sys; sys.audit('socket.connect', None, ('outside.invalid', 443))"
    assert "PermissionError" in machine.finish(machine.start("python", "-c", code), code=1)
    assert machine.addresses_used("outside")


def test_the_watch_sees_a_flow_reach_its_server(undisturbed):
    used = Machine(undisturbed["classifier"].parent).addresses_used("loopback")
    assert any("msmodels train" in line for line in used)
