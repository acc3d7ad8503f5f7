"""What the tests of separate Dask clusters share."""

import subprocess

from distributed import Security

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def tls_settings(folder):
    """Environment variables with which Dask requires TLS, under a new key that is kept in ``folder``."""
    security = Security.temporary()
    (folder / "cert.pem").write_text(security.tls_ca_file)
    (folder / "key.pem").write_text(security.tls_client_key)
    prefix = "DASK_DISTRIBUTED__COMM__"
    settings = {f"{prefix}REQUIRE_ENCRYPTION": "True", f"{prefix}TLS__CA_FILE": str(folder / "cert.pem")}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        settings |= {f"{prefix}TLS__{role}__{part.upper()}": str(folder / f"{part}.pem") for part in ("cert", "key")}
    return settings
