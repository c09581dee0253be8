import os
import urllib.request

import pytest
from filelock import FileLock
from prefect.settings import temporary_settings

from msmodels.tasks.runtime.server.access import (
    bypass_proxies_on_loopback,
    login_settings,
    port_lock,
    stored_password,
)


def test_the_password_goes_only_to_a_port_that_we_serve(tmp_path):
    def sent(address, more=()):
        with temporary_settings({"api.url": f"http://{address}/api", **dict(more)}):
            return list(login_settings().values())

    with temporary_settings({"home": tmp_path}):
        password = stored_password()
        with FileLock(port_lock(4200)):
            assert sent("127.0.0.1:4200") == sent("localhost:4200") == [password]
            assert sent("127.0.0.1:4201") == sent("other.invalid:4200") == []
            assert sent("127.0.0.1:4200", {"server.api.auth_string": "my:own"}) == ["my:own"]
            assert sent("127.0.0.1:4200", {"api.auth_string": "my:own"}) == []
        assert sent("127.0.0.1:4200") == []


@pytest.mark.parametrize("name", ["NO_PROXY", "no_proxy"])
def test_loopback_joins_the_hosts_that_bypass_a_proxy(monkeypatch, name):
    monkeypatch.setattr(os, "environ", {"HTTP_PROXY": "http://127.0.0.1:9", name: "intranet"})
    bypass_proxies_on_loopback()
    hosts = ("127.0.0.1", "localhost", "intranet", "other.invalid")
    assert [urllib.request.proxy_bypass_environment(host) for host in hosts] == [True, True, True, False]
