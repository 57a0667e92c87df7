// Text that kubectl reads and YAML 1.2 does not, or reads otherwise, with the documents that kubectl makes of it.
export const KUBECTL_FORMS: [text: string, ...documents: object[]][] = [
  ['s:\n  a: [\n  1,\n  2\n  ]\n', { s: { a: [1, 2] } }],
  ['s:\n  a: {\n  b: c,\nd: [\ne\n]\n} # c\n  f: 1\ng: 2\n', { s: { a: { b: 'c', d: ['e'] }, f: 1 }, g: 2 }],
  ['s:\n- a: [x\ny]\n  b: |\n    z\n', { s: [{ a: ['x y'], b: 'z\n' }] }],
  ['a: [\n\t1,\n\t2\n]\n', { a: [1, 2] }],
  ['s:\n  a: "x\ny"\n  b: 1\n', { s: { a: 'x y', b: 1 } }],
  ["s:\n- 'x\n\n# y'\n- z\n", { s: ['x\n# y', 'z'] }],
  ['a: "x\\\ny"\n', { a: 'xy' }],
  ['a: "p"#c\nb: [#c\n 1,#c\n 2]#c\nc: |#c\n  x\n', { a: 'p', b: [1, 2], c: 'x\n' }],
  [`a: "it\\'s \\\\'"\n`, { a: "it's \\'" }],
  ['a: [cat, -]\nb: [-, x]\n', { a: ['cat', '-'], b: ['-', 'x'] }],
  ['a: [host:, x:]\nb: {c:, d: }\n', { a: ['host:', 'x:'], b: { 'c:': null, d: null } }],
  ['a: !!binary aGk=\n', { a: 'hi' }],
  ['a: 1\n---#c\na: 2\n', { a: 1 }, { a: 2 }],
  ['a: 1\n---\n\uFEFFa: 2\n', { a: 1 }, { a: 2 }],
  ['{"a":1}\n{\n  "a": "}{"\n}{"a":3} {"a":4}', { a: 1 }, { a: '}{' }, { a: 3 }, { a: 4 }],
  ['{"a":1}\nnull\nnull\n{"a":2}\n', { a: 1 }, { a: 2 }],
];
