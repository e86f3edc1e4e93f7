// Node queues what a pipe does not take at once, and process.exit drops the queue. So writes to
// the runner's pipes block, as writes to a file do. Each stream is still made on its first use.
'use strict';

const RUNNERS_PIPE = 0o10666;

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
        if (stream._handle && require('fs').fstatSync(stream.fd).mode === RUNNERS_PIPE)
          stream._handle.setBlocking(true);
      }
      return stream;
    },
  });
}
