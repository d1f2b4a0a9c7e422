"""Rank 1 is killed while rank 0 sends it more than a socket holds: the death that gloo misses."""

import os
import signal
import threading
import time

import psutil
import torch
from torch import distributed

from pgzoo.parallel import collectives

signal.signal(signal.SIGTERM, signal.SIG_IGN)  # torchrun's, which would end the wait by itself
distributed.init_process_group("gloo")
group = distributed.group.WORLD
pids = collectives.gather(os.getpid(), group)
message = torch.zeros(2**26, dtype=torch.uint8)
if group.rank():
    work = distributed.broadcast(message, 0, async_op=True)
    time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGSTOP)
else:
    other = psutil.Process(pids[1])
    while other.status() != psutil.STATUS_STOPPED:
        time.sleep(0.01)
    threading.Timer(0.2, other.kill).start()
    try:
        collectives._finish(distributed.broadcast(message, 0, async_op=True), group)
    except RuntimeError:
        print("noticed")
    distributed.destroy_process_group()
