// Runs in the install sandbox: installs the order with npm, and writes the tree to stdout.
// lib/run/install/bundle.h describes what is written. The last line on stderr says why it failed.
//
// At first no hook runs. Where there are hooks to run, only the lock file is sent with the list of
// packages. The runner checks the list, and starts this again beside that file, in a new sandbox.
'use strict';
const {spawnSync} = require('child_process');
const fs = require('fs');
const path = require('path');

const LOCK = 'package-lock.json';

function giveUp(why) {
  console.error(why);
  process.exit(1);
}

function runNpm(order, ...words) {
  const options = [...words, '--json', '--loglevel=silent', '--no-audit', '--no-fund',
    '--no-update-notifier', '--fetch-retries=0', `--registry=${order.url}`];
  const npm = spawnSync('npm', options, {stdio: ['ignore', 'pipe', 'inherit'], encoding: 'utf8'});
  if (npm.error) giveUp(`the runtime has no working npm: ${npm.error.code}`);
  const summary = /"summary": (".*")/.exec(npm.stdout);
  if (npm.status !== 0)
    giveUp(summary ? JSON.parse(summary[1]).split('\n')[0] : `npm ended with ${npm.status}`);
}

function describe([place, entry]) {
  if (entry.link) giveUp(`${place} is a link to a directory, and not a package from the mirror`);
  const [, algorithm, digest] = /^(\w+)-(\S+)/.exec(entry.integrity ?? '') ?? [];
  return {
    name: entry.name ?? place.split('node_modules/').pop(),
    version: entry.version,
    hash: digest ? `${algorithm}:${Buffer.from(digest, 'base64').toString('hex')}` : null,
  };
}

// A workspace is given no links, so each one in .bin becomes a script that leads to its target.
function list(directory) {
  return fs.readdirSync(directory, {withFileTypes: true}).flatMap((entry) => {
    const name = path.join(directory, entry.name);
    if (entry.isDirectory()) return list(name);
    if (entry.isSymbolicLink() && path.basename(directory) === '.bin') {
      const target = fs.readlinkSync(name).replaceAll("'", "'\\''");
      fs.unlinkSync(name);
      fs.writeFileSync(name, `#!/bin/sh\nexec "\${0%/*}"/'${target}' "$@"\n`, {mode: 0o755});
    }
    const info = fs.statSync(name);
    return info.isFile() ? [{path: name, size: info.size, executable: !!(info.mode & 0o100)}] : [];
  });
}

function hasHooks([place, entry]) {
  const {scripts} = JSON.parse(fs.readFileSync(`${place}/package.json`, 'utf8').trim());
  return entry.hasInstallScript || fs.existsSync(`${place}/binding.gyp`) ||
    ['preinstall', 'install', 'postinstall'].some((event) => scripts?.[event]);
}

function send(packages, files) {
  fs.writeFileSync(1, `${JSON.stringify({packages, files})}\n`);
  for (const file of files) fs.writeFileSync(1, fs.readFileSync(file.path));
}

function sendTree(packages) {
  process.chdir('node_modules');
  send(packages, list('.'));
}

// An optional package that failed to arrive is in the lock file, but not in the list that is
// checked. npm does not try again for one that is made for another system.
function sendLock(packages, lock) {
  for (const [place, entry] of Object.entries(lock.packages)) {
    if (place && !fs.existsSync(place)) entry.os = ['none'];
    delete entry.hasShrinkwrap; // or npm would read the package's own lock file over this one
  }
  fs.writeFileSync(LOCK, JSON.stringify(lock));
  send(packages, [{path: LOCK, size: fs.statSync(LOCK).size, executable: false}]);
}

function resolve(order) {
  // Some versions prepare a dependency from git or a directory whatever --ignore-scripts says.
  runNpm(order, 'install', '--ignore-scripts', '--git=false', '--script-shell=false');
  const lock = JSON.parse(fs.readFileSync(LOCK, 'utf8'));
  const present = Object.entries(lock.packages).filter(([place]) => place && fs.existsSync(place));
  const packages = present.map(describe);
  if (order.build_hooks && present.some(hasHooks)) sendLock(packages, lock);
  else sendTree(packages);
}

const order = JSON.parse(fs.readFileSync(0, 'utf8'));
const wanted = order.packages.map((p) => [p.name, p.version || 'latest']);
fs.writeFileSync('package.json', JSON.stringify({dependencies: Object.fromEntries(wanted)}));
if (fs.existsSync(LOCK)) {
  runNpm(order, 'ci');
  sendTree([]);
} else {
  resolve(order);
}
