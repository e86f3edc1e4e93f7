// Runs the JavaScript steps of a live session in one global scope. It follows live_syntax.js in one
// script. See lib/helper/steps/driver.h.
'use strict';

const fs = require('fs');
const Module = require('module');
const net = require('net');
const path = require('path');
const {clearInterval, setImmediate, setInterval} = require('timers');
const url = require('url');
const util = require('util');
const vm = require('vm');
const {timerListMap} = require('internal/timers');

// A step may declare any of these names for itself.
const {Buffer, Date, Error, JSON, Map, Object, Promise, Reflect, Set, String, process} = globalThis;

const [UNSET, SET, ARGUMENT, ENTRYPOINT, CODE, RUN] = [1, 2, 3, 4, 5, 6];
const [BEGUN, REPORT, ENDED] = [7, 8, 9];
const [VALUE, EXCEPTION_NAME, EXCEPTION_MESSAGE, EXCEPTION_TRACEBACK] = [0, 1, 2, 3];
const DRIVER_FD = 9;
const REPORT_BYTES_MAX = 64 * 1024;
const WORKSPACE = '/workspace';
const OUR_FILE = '_sbx_live';
const POLL_MS = 10;
const IDLE_THREADS_MS_MAX = 200;
const UNAWAITED_MS_MAX = 3000; // how long a step waits for work that it started and did not await
const EXIT = Symbol('process.exit');

const server = new net.Socket({fd: DRIVER_FD});
const helpers = {v: (value) => value};
let current = null; // the step that is running

function frame(kind, channel = 0, text = '') {
  let data = Buffer.from(text);
  if (data.length > REPORT_BYTES_MAX) {
    const half = REPORT_BYTES_MAX / 2 - 32;
    const gap = `\n[${data.length - 2 * half} bytes left out]\n`;
    data = Buffer.from(data.subarray(0, half) + gap + data.subarray(-half));
  }
  const header = Buffer.from([kind, 0, channel, 0, 0, 0, 0, 0]);
  header.writeUInt32LE(data.length, 4);
  return Buffer.concat([header, data]);
}

// Interrupts. Node's watchdog stays on, as in its REPL: each time that it starts or stops, there is
// a moment in which SIGINT would kill the process. So would a step's own listener.

const watchdog = process.binding('contextify');
const guardScript = new vm.Script(`${HELPERS}.guarded()`, {filename: OUR_FILE});
let isGuarded = false;

function watchInterrupts() {
  watchdog.startSigintWatchdog();
  for (const name of ['on', 'addListener', 'prependListener']) {
    const add = process[name];
    process[name] = function (event, listener) {
      return event === 'SIGINT' ? this : add.call(this, event, listener);
    };
  }
}

function takePendingInterrupt() {
  watchdog.startSigintWatchdog();
  return watchdog.stopSigintWatchdog();
}

// The watchdog is a thread, which may not yet have looked at a signal meant for the last step.
function awaitIdleThreads() {
  const isBusy = (id) => {
    try {
      return (
        id !== String(process.pid) && /\) R /.test(fs.readFileSync(`/proc/self/task/${id}/stat`))
      );
    } catch {
      return false; // it has ended
    }
  };
  const deadline = Date.now() + IDLE_THREADS_MS_MAX;
  for (let idleRounds = 0; idleRounds < 2 && Date.now() < deadline;)
    idleRounds = fs.readdirSync('/proc/self/task').some(isBusy) ? 0 : idleRounds + 1;
}

function interruption() {
  const error = new Error('Script execution was interrupted by `SIGINT`');
  error.stack = String(error);
  return error;
}

function callInterruptibly(action) {
  helpers.guarded = action;
  isGuarded = true;
  try {
    return guardScript.runInThisContext({breakOnSigint: true, displayErrors: false});
  } catch (error) {
    throw error && error.code === 'ERR_SCRIPT_EXECUTION_INTERRUPTED' ? interruption() : error;
  } finally {
    isGuarded = false;
  }
}

// Unawaited work. A step ends when Node would exit, so what must not hold it up is unreferenced.

const backgroundTimers = new WeakSet();

function listTimers() {
  const timers = [];
  for (const list of Object.values(timerListMap))
    for (let each = list._idleNext; each && each !== list; each = each._idleNext) timers.push(each);
  return timers;
}

// The timers that its callback sets follow it, or a polling loop would hold up every later step.
function moveToBackground(timer) {
  const callback = timer._onTimeout;
  if (!timer.hasRef() || backgroundTimers.has(timer.unref()) || !callback) return;
  backgroundTimers.add(timer);
  timer._onTimeout = function _sbx_live(...args) {
    const earlier = new Set(listTimers());
    const moveNew = () =>
      listTimers().forEach((each) => earlier.has(each) || moveToBackground(each));
    Promise.resolve().then(() => process.nextTick(moveNew)); // after all that the callback resolves
    return callback.apply(this, args);
  };
}

function releaseEndless() {
  for (const timer of listTimers())
    if (timer._repeat || timer._idleTimeout > UNAWAITED_MS_MAX) moveToBackground(timer);
  for (const handle of process._getActiveHandles())
    if (handle instanceof net.Server || handle.server instanceof net.Server) handle.unref();
}

function releaseAll() {
  listTimers().forEach(moveToBackground);
  for (const handle of process._getActiveHandles()) if (handle.unref) handle.unref();
}

// Errors.

function removeOurFrames(error, seen = new Set()) {
  if (!util.types.isNativeError(error) || seen.has(error)) return;
  seen.add(error);
  const lines = String(error.stack).split('\n');
  let end = lines.findIndex((line) => /^\s+at /.test(line) && line.includes(OUR_FILE));
  while (end > 0 && /^\s+at .*(Generator\.\w+ \(<anonymous>|node:vm:.*)\)$/.test(lines[end - 1]))
    end--;
  if (end > 0) Reflect.set(error, 'stack', lines.slice(0, end).join('\n'));
  for (const inner of [error.cause, error.errors].flat()) removeOurFrames(inner, seen);
}

function describe(error) {
  try {
    const isError = util.types.isNativeError(error) || error instanceof Error;
    removeOurFrames(error);
    const shown = util.inspect(error);
    const text = isError && shown === `[${error.stack}]` ? error.stack : shown;
    return isError
      ? [String(error.name), String(error.message), `${text}\n`]
      : ['Uncaught', typeof error === 'string' ? error : text, `Uncaught ${text}\n`];
  } catch {
    return ['Uncaught', '', 'Uncaught exception, which cannot be shown\n'];
  }
}

function printError(text) {
  try {
    fs.writeSync(2, text);
  } catch {} // the step has closed it
}

// Node's own write queues what a pipe does not take at once, and has a state that an interrupt
// could leave stuck. After process.exit, whatever catches its exception is not heard.
function writeDirectly(stream) {
  stream._handle.setBlocking(true);
  stream.write = (chunk, ...rest) => {
    const done = rest.find((each) => typeof each === 'function');
    const encoding = typeof rest[0] === 'string' ? rest[0] : 'utf8';
    if (!current || current.exitCode === null) fs.writeFileSync(stream.fd, chunk, {encoding});
    if (done) process.nextTick(done, null);
    return true;
  };
  stream.end = (...given) => {
    if (given.length === 0 || typeof given[0] === 'function') given.unshift('');
    stream.write(...given);
    process.nextTick(() => stream.emit('finish'));
    return stream;
  };
}

// What Node sets for a script.

const importers = new Map();

function importerFor(file) {
  const directory = path.dirname(file);
  if (!importers.has(directory)) {
    const module = new Module(path.join(directory, '<step>'));
    module._compile('module.exports = (name, options) => import(name, options)', module.id);
    importers.set(directory, module.exports);
  }
  return importers.get(directory);
}

helpers.importNames = async (specifier, names, attributes) => {
  const namespace = await helpers.i(specifier, {with: attributes});
  const missing = names.find((name) => name !== null && !(name in namespace));
  if (missing !== undefined)
    throw new SyntaxError(
      `The requested module '${specifier}' does not provide an export named '${missing}'`
    );
  return names.map((name) => (name === null ? namespace : namespace[name]));
};

function defineGlobal(name, value) {
  Object.defineProperty(globalThis, name, {value, writable: true, configurable: true});
}

// A name that Node has a getter for, such as crypto, could not be assigned to.
function declareGlobal(name) {
  const old = Object.getOwnPropertyDescriptor(globalThis, name);
  if (!old || (old.configurable && !old.writable)) defineGlobal(name, undefined);
}

function enterScript(file, args) {
  const module = new Module('.');
  const directory = path.dirname(file);
  module.filename = file;
  module.paths = Module._nodeModulePaths(directory);
  process.mainModule = module;
  process.argv = [process.argv[0], file, ...args];
  process.exitCode = undefined;
  const require = Module.createRequire(file);
  const names = {module, exports: module.exports, require, __filename: file, __dirname: directory};
  for (const [name, value] of Object.entries(names)) defineGlobal(name, value);
  helpers.i = importerFor(file);
  helpers.meta = {url: url.pathToFileURL(file).href, filename: file, dirname: directory};
  helpers.last = undefined;

  let stdin;
  Object.defineProperty(process, 'stdin', {
    configurable: true,
    get: () => stdin || (stdin = fs.createReadStream(null, {fd: 0, autoClose: false})),
  });
}

function changeVariable(kind, variable) {
  const [, name, value] = /^([^=]*)=?([^]*)$/.exec(variable);
  if (kind === SET) process.env[name] = value;
  else if (process.env[name] === value) delete process.env[name];
  if (name === 'NODE_PATH') Module._initPaths();
}

class Step {
  constructor() {
    this.code = [];
    this.args = [];
    this.entrypoint = null;
    this.reports = new Map();
    this.exitCode = null; // once process.exit has been called
    this.deadline = null; // once only unawaited work is left
  }

  take(kind, payload) {
    if (kind === CODE) this.code.push(payload);
    else if (kind === ARGUMENT) this.args.push(String(payload));
    else if (kind === ENTRYPOINT) this.entrypoint = String(payload);
    else changeVariable(kind, String(payload));
  }

  run(name, followsInterrupt) {
    current = this;
    if (followsInterrupt) awaitIdleThreads();
    takePendingInterrupt();
    this.poller = setInterval(() => this.poll(), POLL_MS).unref();
    this.proceed(() => {
      fs.writeSync(DRIVER_FD, frame(BEGUN));
      this.generator = this.compile(name)();
      return this.generator.next();
    });
  }

  compile(name) {
    const file = path.join(WORKSPACE, this.entrypoint || name);
    const filename = this.entrypoint ? file : name;
    const source = String(this.entrypoint ? fs.readFileSync(file) : Buffer.concat(this.code));
    const rewritten = rewriteStep(source, filename);
    const evaluate = (text) => vm.runInThisContext(text, {filename, lineOffset: -1});
    enterScript(file, this.args);
    const generator = evaluate(rewritten.generator);
    rewritten.names.forEach(declareGlobal);
    if (rewritten.functions) evaluate(rewritten.functions);
    this.endsInCall = rewritten.endsInCall;
    return generator;
  }

  get isOver() {
    return current !== this || this.exitCode !== null;
  }

  // Calls `action`, which runs the generator up to its next await.
  proceed(action) {
    if (this.isOver) return;
    try {
      if (takePendingInterrupt()) throw interruption();
      const result = callInterruptibly(action);
      if (util.types.isPromise(result))
        result.then(
          (settled) => this.follow(settled),
          (error) => this.fail(error)
        );
      else this.follow(result);
    } catch (error) {
      this.fail(error);
    }
  }

  follow({done, value}) {
    if (this.isOver) return;
    if (!done) {
      Promise.resolve(value[0]).then(
        (result) => this.proceed(() => this.generator.next(result)),
        (error) => this.proceed(() => this.generator.throw(error))
      );
      return;
    }
    const [last] = helpers.last || [];
    if (this.endsInCall && util.types.isPromise(last))
      // as in main(), or fetch(...).then(...)
      last.then(
        (result) => this.conclude(result),
        (error) => this.fail(error)
      );
    else this.conclude(last);
  }

  conclude(value) {
    if (this.isOver) return;
    try {
      if (value !== undefined)
        this.reports.set(
          VALUE,
          callInterruptibly(() => util.inspect(value))
        );
    } catch (error) {
      return this.fail(error);
    }
    this.deadline = Date.now() + UNAWAITED_MS_MAX;
    releaseEndless();
    server.unref();
  }

  poll() {
    if (takePendingInterrupt()) this.fail(interruption());
    else if (this.deadline !== null && Date.now() > this.deadline + POLL_MS) this.end();
    else if (this.deadline !== null) releaseEndless();
  }

  fail(error) {
    if (this.exitCode !== null) setImmediate(() => this.end(this.exitCode));
    if (this.isOver) return;
    const [name, message, traceback] = describe(error);
    this.reports = new Map([
      [EXCEPTION_NAME, name],
      [EXCEPTION_MESSAGE, message],
      [EXCEPTION_TRACEBACK, traceback],
    ]);
    printError(traceback);
    this.end(1);
  }

  // Outside the guard, only an exception can stop the caller.
  exit(code) {
    if (this.exitCode === null)
      this.exitCode = Number(code === undefined ? process.exitCode : code) || 0;
    if (isGuarded) for (process.kill(process.pid, 'SIGINT'); ; );
    this.fail(EXIT);
  }

  end(code = Number(process.exitCode) || 0) {
    if (current !== this) return;
    current = null;
    clearInterval(this.poller);
    releaseAll();
    const reports = [...this.reports].map(([channel, text]) => frame(REPORT, channel, text));
    server.ref().write(Buffer.concat([...reports, frame(ENDED, 0, String(code & 0xff))]));
  }
}

function onUncaught(error) {
  if (error === EXIT || process.listenerCount('uncaughtException') > 1) return;
  if (current) current.fail(error);
  else printError(describe(error)[2]);
}

function serve() {
  let inbox = Buffer.alloc(0);
  let next = new Step();
  server.on('data', (data) => {
    inbox = Buffer.concat([inbox, data]);
    for (let end; inbox.length >= 8 && inbox.length >= (end = 8 + inbox.readUInt32LE(4));) {
      const [kind, channel, payload, step] = [inbox[0], inbox[2], inbox.subarray(8, end), next];
      inbox = inbox.subarray(end);
      if (kind === RUN) next = new Step();
      if (kind === RUN) step.run(String(payload), channel === 1);
      else step.take(kind, payload);
    }
  });
  server.on('close', () => process.reallyExit(1)).on('error', () => {});
}

delete process.env._SBX_DRIVER;
process.execArgv = process.execArgv.slice(0, process.execArgv.lastIndexOf('--expose-internals'));
Object.defineProperty(globalThis, HELPERS, {value: helpers});
[process.stdout, process.stderr].forEach(writeDirectly);
process.exit = (code) => {
  if (current) current.exit(code);
  throw EXIT;
};
process.on('uncaughtException', onUncaught);
process.on('unhandledRejection', (error) => {
  if (process.listenerCount('unhandledRejection') === 1) onUncaught(error);
});
process.on('beforeExit', () => (current ? current.end() : server.ref()));
watchInterrupts();
serve();
