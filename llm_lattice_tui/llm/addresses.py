"""The password in a server's address, and the proxy through which an address is reached."""

import re
import threading
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import unquote, urlsplit

from llm_lattice_tui.errors import InputError

# The login ends at the last @ that does not open a part of the path.
_LOGIN = re.compile(r"(?P<scheme>\w+://)?(?P<login>.*[^/])@(?P<rest>.*)", re.DOTALL)
PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
# Held to read a server's settings from the environment, and to hide them for a moment.
ENVIRONMENT = threading.RLock()

Login = tuple[str, str]


def split_login(address: str) -> tuple[str, Login | None]:
    """Return the address without its `user:password@`, and that user and password."""
    if not (found := _LOGIN.fullmatch(address)):
        return address, None
    user, _, password = found["login"].partition(":")
    return (found["scheme"] or "") + found["rest"], (unquote(user), unquote(password))


def is_loopback(host: str) -> bool:
    """Return whether a host is this machine. 0.0.0.0 is, and OLLAMA_HOST often holds it."""
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host == "localhost" or host.endswith(".localhost")


def proxy_for(address: str) -> tuple[str, Login | None]:
    """Return the URL and the login of the proxy that the environment names. "" means none."""
    from urllib.request import getproxies, proxy_bypass

    url, proxies = urlsplit(address), getproxies()
    host, name = url.hostname or "", url.scheme if url.scheme in proxies else "all"
    if name not in proxies or is_loopback(host):
        return "", None
    if proxy_bypass(url.netloc) or _in_ranges(host, proxies.get("no", "")):
        return "", None
    proxy, login = split_login(proxies[name].strip())
    # GNOME writes socks:// for SOCKS 5.
    proxy = proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}"
    with suppress(ValueError):
        parts = urlsplit(proxy)
        if parts.scheme in PROXY_SCHEMES and parts.hostname and parts.port != 0:
            return proxy, login
    raise InputError(
        f"{name}_proxy holds no proxy that can be used; write http://HOST:PORT or "
        f"socks5://HOST:PORT, or add {host} to no_proxy"
    )


def _in_ranges(host: str, no_proxy: str) -> bool:
    """Return whether `no_proxy` lists a range of addresses, such as 10.0.0.0/8, with this host."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip(" []"), strict=False):
                return True
    return False
