"""A web site in the small internet, for HTTP rules and credentials."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from .entry_points import write_profile
from .network import Internet, key_and_certificate
from .users import ROOT
from .waiting import wait_until

SECRET = "tok_4f9a+b/c=17e2d0c8a6b5"
DUMMY = ("sandlock-dummy-" * 2)[: len(SECRET)]
SYSTEM_ROOTS = Path("/etc/ssl/certs/ca-certificates.crt")

NGINX = """daemon off; master_process off; user root; pid {folder}/nginx.pid; error_log stderr;
events {{ worker_connections 4000; }}
http {{
    log_format seen escape=json '{{"method": "$request_method", "host": "$host", '
        '"port": $server_port, "path": "$uri", "target": "$request_uri", '
        '"protocol": "$server_protocol", "authorization": "$http_authorization", '
        '"key": "$http_x_api_key"}}';
    access_log {folder}/seen.log seen; client_max_body_size 0; keepalive_requests 1000000;
    ssl_protocols TLSv1.2 TLSv1.3; large_client_header_buffers 4 128k;
    gzip on; gzip_min_length 1; gzip_types *; root {folder}/www;
    proxy_http_version 1.1; proxy_buffering off; proxy_request_buffering off;
    server {{
        listen 80; listen 8080; listen 443 ssl http2 backlog=4096; listen 8443 ssl;
        listen [::]:80; listen [::]:443 ssl http2;
        ssl_certificate {folder}/tls.pem; ssl_certificate_key {folder}/tls.pem;
        location / {{ return 200 "served\\n"; }}
        location /files/ {{ gzip off; }}
        location /private/ {{
            if ($http_authorization != "Bearer {secret}") {{ return 401; }}
            if ($request_method = PUT) {{ return 201 "{{}}"; }}
            autoindex on;
        }}
        location = /echo {{
            add_header X-Seen $http_authorization;
            return 200 "$http_authorization $args\\n";
        }}
        location = /away {{ return 302 $arg_to; }}
        location /app/ {{ gzip off; proxy_pass http://127.0.0.1:9001; }}
        location = /socket {{
            proxy_pass http://127.0.0.1:9002;
            proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;
        }}
        location /grpc.Test/ {{ grpc_pass 127.0.0.1:9003; }}
    }}
}}
"""


@dataclass
class Site:
    """On the ports 80 and 8080, with TLS on 8443, and with TLS and HTTP/2 on 443."""

    internet: Internet

    @property
    def files(self) -> Path:
        return self.internet.folder / "www"

    def start(self) -> "Site":
        folder = self.internet.folder
        ROOT.write(self.internet.certificate, key_and_certificate(), 0o600)
        self.trust(ROOT.run("openssl", "x509", "-in", self.internet.certificate).check().stdout)
        config = ROOT.write(
            folder / "nginx.conf", NGINX.format(folder=folder, secret=SECRET), 0o600
        )
        with self.internet.far_side():
            self.internet.start("nginx", "-e", "stderr", "-c", config)
        wait_until((folder / "nginx.pid").exists, "nginx")
        return self

    def start_backend(self) -> None:
        program = Path(__file__).with_name("site_backend.py")
        with self.internet.far_side():
            backend = self.internet.start("/usr/bin/python3", "-IB", program, self.internet.folder)
        assert backend.stdout.readline() == "ready\n", backend.stderr.read()

    def trust(self, certificates: str) -> None:
        """Makes these the host's only roots."""
        SYSTEM_ROOTS.write_text(certificates)

    def seen(self) -> list[dict]:
        """The requests since the last call. nginx logs each before it answers the next."""
        log = self.internet.folder / "seen.log"
        ROOT.run("curl", "-sf", "http://other.test/last").check()
        wait_until(lambda: '"/last"' in log.read_text(errors="replace"), "nginx's log")
        lines = log.read_text(errors="replace").splitlines()
        os.truncate(log, 0)
        return [json.loads(line) for line in lines if '"/last"' not in line]


def http_profile(*allow: str, auth: list[str] | None = None, **keys: object) -> Path:
    """`auth` is for a credential in $TOKEN."""
    keys["http"] = {"allow": list(allow), **keys.get("http", {})}
    keys["program"] = {"cwd": "/tmp", **keys.get("program", {})}
    if auth:
        keys["credentials"] = {"token": {"from": "env:TOKEN", "auth": auth}}
    return write_profile(**keys)
