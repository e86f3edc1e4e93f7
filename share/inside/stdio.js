// Node queues what a pipe does not take at once, and process.exit drops the queue. So writes to
// the runner's pipes block, as writes to a file do. Each stream is still made on its first use.
'use strict';

const RUNNERS_PIPE = 0o10666;
// Under gVisor no pipe's mode can be set, so any may be the runner's. See lib/core/os/gvisor.h.
const OTHER_PIPE = 0o10600;
const GVISOR = '#1 SMP Sun Jan 10 15:06:54 PST 2016';

function isRunnersPipe(fd) {
  const { mode } = require('fs').fstatSync(fd);
  if (mode !== OTHER_PIPE) return mode === RUNNERS_PIPE;
  const { version } = require('os');
  return Boolean(version) && version() === GVISOR;
}

for (const name of ['stdout', 'stderr']) {
  const property = Object.getOwnPropertyDescriptor(process, name);
  let isChecked = false;
  if (!property || !property.get || !property.configurable) continue;
  Object.defineProperty(process, name, {
    ...property,
    get() {
      const stream = property.get.call(process);
      if (!isChecked) {
        isChecked = true;
        if (stream._handle && isRunnersPipe(stream.fd)) stream._handle.setBlocking(true);
      }
      return stream;
    },
  });
}
