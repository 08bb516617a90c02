"""A real nginx that puts a service under a path prefix."""

import os
import shutil

from glowplug_cli.local.ports import LOOPBACK, free_port, is_listening
from glowplug_cli.local.process import ChildProcess

_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  proxy_buffering off;
  server {{
    listen {address};
    location /shop/glowplug/ {{
      proxy_pass {upstream}/;
      proxy_set_header X-Forwarded-For $remote_addr;
    }}
  }}
}}
"""


class Nginx(ChildProcess):
    def __init__(self, folder, upstream):
        super().__init__("nginx", folder / "nginx.log")
        self.folder, self.port = folder, free_port()
        self.url = f"http://{LOOPBACK}:{self.port}/shop/glowplug"
        config = _CONFIG.format(address=f"{LOOPBACK}:{self.port}", upstream=upstream)
        (folder / "nginx.conf").write_text(config)

    def launch(self):
        nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
        assert nginx, "install nginx"
        self._spawn([nginx, "-p", str(self.folder), "-c", "nginx.conf", "-e", "stderr"])

    def is_ready(self):
        return is_listening(self.port)

    def last_error(self):
        return self._log_lines()[-1]
