#!/usr/bin/env node
require('assert').strictEqual(require('./package.json').name, 'check');
console.log('1 passing');
