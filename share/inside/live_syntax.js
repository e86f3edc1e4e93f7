// Rewrites a live JavaScript step so that its declarations last and can be made again: each becomes
// an assignment to a global. The step becomes a generator that yields what it awaits, so that the
// driver can interrupt it after an await, or never resume it. Every line keeps its number.
'use strict';

const acorn = require('internal/deps/acorn/acorn/dist/acorn');

const HELPERS = '_sbx'; // the global that rewritten code calls

function parseStep(source, name) {
  try {
    return acorn.parse(source, {
      ecmaVersion: 'latest',
      allowAwaitOutsideFunction: true,
      allowImportExportEverywhere: true,
      allowReturnOutsideFunction: true,
      allowHashBang: true,
    });
  } catch (cause) {
    if (!cause.loc) throw cause;
    const {line, column} = cause.loc;
    const error = new SyntaxError(cause.message.replace(/ \(\d+:\d+\)$/, ''));
    const text = source.split(/\r\n|[\n\r\u2028\u2029]/)[line - 1];
    error.stack = `${name}:${line}\n${text}\n${' '.repeat(column)}^\n\n${error}`;
    throw error;
  }
}

const blank = (text) => text.replace(/./g, ' ');

function namesIn(pattern) {
  if (!pattern) return [];
  if (pattern.type === 'Identifier') return [pattern.name];
  const parts = pattern.properties || pattern.elements;
  return parts
    ? parts.flatMap(namesIn)
    : namesIn(pattern.value || pattern.left || pattern.argument);
}

class Rewriter {
  constructor(source) {
    this.source = source;
    this.edits = [];
    this.names = [];
    this.hoisted = [];
    this.prologue = '';
    this.hasAsyncLoop = false;
  }

  insert(at, text) {
    this.edits.push({start: at, end: at, text});
  }

  replace(start, end, text) {
    const old = blank(this.source.slice(start, end));
    const width = old.search(/[^ ]|$/);
    this.edits.push({start, end, text: text.padEnd(width) + old.slice(width)});
  }

  // The edited source from `start` to `end`. Edits at one place apply in the order they were made.
  render(start, end, edits) {
    let text = '';
    for (const edit of edits.sort((a, b) => a.start - b.start)) {
      text += this.source.slice(start, edit.start) + edit.text;
      start = Math.max(start, edit.end);
    }
    return text + this.source.slice(start, end);
  }

  visitChildren(node, isInFunction) {
    for (const child of Object.values(node).flat())
      if (child && typeof child.type === 'string') this.visit(child, node, isInFunction);
  }

  visit(node, parent, isInFunction) {
    if (node.type === 'ImportExpression') this.replace(node.start, node.start + 6, `${HELPERS}.i`);
    if (node.type === 'MetaProperty' && node.meta.name === 'import')
      this.replace(node.start, node.end, `${HELPERS}.meta`);
    if (isInFunction || /Function|StaticBlock/.test(node.type))
      return this.visitChildren(node, true);
    if (node.type === 'VariableDeclaration' && node.kind === 'var')
      return this.visitVariables(node, parent);
    if (node.await || node.kind === 'await using') this.hasAsyncLoop = true;
    if (node.type !== 'AwaitExpression') return this.visitChildren(node, false);
    this.replace(node.start, node.start + 5, `${HELPERS}.v(yield[`);
    this.visitChildren(node, false);
    this.insert(node.end, '])');
  }

  // After "0,", a list of declarators is an expression.
  visitVariables(node, parent) {
    const isInHead = parent.init === node || parent.left === node;
    this.replace(node.start, node.start + node.kind.length, isInHead ? '' : '0,');
    for (const declarator of node.declarations) {
      this.names.push(...namesIn(declarator.id));
      this.visitChildren(declarator, false);
      if (!declarator.init && node.kind === 'let') this.insert(declarator.end, '=void 0');
    }
    if (!isInHead && this.source[node.end - 1] !== ';') this.insert(node.end, ';');
  }

  visitImport(node) {
    const exported = (each) =>
      each.imported ? each.imported.name || each.imported.value : 'default';
    const wanted = node.specifiers.map((each) =>
      each.type === 'ImportNamespaceSpecifier' ? null : exported(each)
    );
    const locals = node.specifiers.map((each) => each.local.name);
    const attributes = (node.attributes || []).map(({key, value}) => [
      key.name || key.value,
      value.value,
    ]);
    const given = JSON.stringify([node.source.value, wanted, Object.fromEntries(attributes)]);
    this.names.push(...locals);
    this.replace(node.start, node.end, `0,[${locals}]=yield[${HELPERS}.importNames(...${given})];`);
  }

  // Functions go into a script of their own, which declares them globally before the step runs.
  hoist(node) {
    const outer = this.edits;
    this.edits = [];
    this.visitChildren(node, true);
    this.hoisted.push({...node, text: this.render(node.start, node.end, this.edits)});
    this.edits = outer;
    this.names.push(node.id.name);
    this.replace(node.start, node.end, ';');
  }

  visitExport(node) {
    const {declaration} = node;
    if (!declaration) return this.replace(node.start, node.end, ';');
    if (/Declaration$/.test(declaration.type) && declaration.id !== null) {
      this.replace(node.start, declaration.start, ';');
      return this.visitStatement(declaration, node);
    }
    const keywords = /^export[^]*?default/.exec(this.source.slice(node.start))[0];
    this.replace(node.start, node.start + keywords.length, '0,');
    this.visit(declaration, node, false);
    this.insert(node.end, ';');
  }

  visitStatement(node, parent) {
    if (node.type === 'ImportDeclaration') return this.visitImport(node);
    if (node.type.startsWith('Export')) return this.visitExport(node);
    if (node.type === 'FunctionDeclaration') return this.hoist(node);
    if (node.kind === 'let' || node.kind === 'const') return this.visitVariables(node, parent);
    if (node.type !== 'ClassDeclaration') return this.visit(node, parent, false);
    this.names.push(node.id.name);
    this.insert(node.start, `${node.id.name}=`);
    this.visitChildren(node, false);
    this.insert(node.end, ';');
  }

  // The assignment begins where the statement before ends, which mostly keeps the columns right.
  visitLastExpression(node, previous) {
    const assignment = `;${HELPERS}.last=[(`;
    if (previous) this.insert(previous.end, assignment);
    else this.prologue = assignment;
    this.visitChildren(node, false);
    this.insert(node.end - (this.source[node.end - 1] === ';' ? 1 : 0), ')]');
  }

  renderHoisted() {
    let text = '';
    let at = 0;
    for (const node of this.hoisted) {
      text += blank(this.source.slice(at, node.start)) + node.text;
      at = node.end;
    }
    return text;
  }
}

// Both scripts have one line before the step's first.
function rewriteStep(text, name) {
  const source = text.replace(/^\ufeff/, '').replace(/^#!/, '//');
  const program = parseStep(source, name);
  const [last, previous] = program.body.slice(-2).reverse();
  const rewriter = new Rewriter(source);
  for (const node of program.body)
    if (node === last && node.type === 'ExpressionStatement')
      rewriter.visitLastExpression(node, previous);
    else rewriter.visitStatement(node, program);
  const mode = program.body.some((node) => node.directive === 'use strict') ? "'use strict';" : '';
  const kind = rewriter.hasAsyncLoop ? 'async function*' : 'function*';
  const body = rewriter.render(0, source.length, rewriter.edits);
  return {
    names: rewriter.names,
    functions: rewriter.hoisted.length ? `${mode}\n${rewriter.renderHoisted()}` : '',
    generator: `(${kind} () {${rewriter.prologue}\n${body}\n})`,
    endsInCall: Boolean(last && last.expression && last.expression.type === 'CallExpression'),
  };
}
