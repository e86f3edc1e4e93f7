// Node's os module tells of the whole host, and test runners start a worker for each CPU in it.
'use strict';

const os = require('os');
const {availableParallelism, cpus, totalmem} = os;
const count = Number(process.env.CPU_COUNT);

if (count > 0) {
  os.cpus = () => cpus().slice(0, count);
  if (availableParallelism) os.availableParallelism = () => Math.min(availableParallelism(), count);
}
if (process.constrainedMemory)
  os.totalmem = () => Math.min(totalmem(), process.constrainedMemory() || Infinity);
