// The import rules of docs/architecture.md. Each folder may import only from those before it.
const ORDER = [
  'core/values',
  'core/k8s',
  'core/formats',
  'core/kubelet',
  'core/containerd',
  'core/profile',
  'core/platforms',
  'core/ensure',
  'core/check',
  'core/render',
  'core/change',
  'core/mutate',
  'core/rollout',
  'core/inspect',
  'core/audit',
  'core/preview',
  'core/pressure',
  'kube',
  'host',
  'webhook',
  'cluster/shared',
  'cluster/node',
  'cluster/(agent|controller|probe|updater)',
  'cluster/install',
  'cluster/client',
  'pressure',
  'cli',
];

const layering = ORDER.slice(0, -1).map((folder, index) => ({
  name: `${folder.replace('/', '-')}-imports-only-from-earlier-folders`,
  severity: 'error',
  from: { path: `^src/${folder}/` },
  to: { path: `^src/(${ORDER.slice(index + 1).join('|')})/` },
}));

module.exports = {
  forbidden: [
    ...layering,
    {
      name: 'core-is-pure',
      severity: 'error',
      from: { path: '^src/core/' },
      to: {
        pathNot:
          '^src/core/|^node_modules/(diff|pako|zod|yaml|smol-toml|toml-eslint-parser|@exodus/bytes|fast-xml-parser|temporal-polyfill)/|^(crypto|buffer|zlib)$',
      },
    },
    {
      name: 'core-uses-crypto-only-to-hash',
      severity: 'error',
      from: { path: '^src/core/', pathNot: '/digest\\.ts$' },
      to: { path: '^crypto$' },
    },
    {
      name: 'one-program-does-not-import-another',
      severity: 'error',
      from: { path: '^src/cluster/(agent|controller|probe|updater)/' },
      to: { path: '^src/cluster/(agent|controller|probe|updater)/', pathNot: '^src/cluster/$1/' },
    },
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};
