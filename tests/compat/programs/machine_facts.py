import datetime
import getpass
import locale
import mimetypes
import os
import platform
import socket
import uuid

import psutil

print(platform.system(), platform.machine(), platform.freedesktop_os_release()["ID"])
print(datetime.datetime.fromtimestamp(0), locale.setlocale(locale.LC_ALL, ""))
print(mimetypes.guess_type("a.docx"), socket.getservbyname("https"), socket.getprotobyname("tcp"))
print(bool(getpass.getuser()), os.cpu_count() > 0, uuid.uuid1().version)
print(psutil.cpu_count(logical=False) > 0, psutil.virtual_memory().total > 0, psutil.boot_time() > 0)
print(psutil.Process().name(), "lo" in psutil.net_if_addrs(), psutil.disk_usage(".").free > 0)
print(type(psutil.cpu_percent()), type(psutil.swap_memory().total), type(psutil.users()))
