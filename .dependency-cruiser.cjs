// The import rules of docs/architecture.md. Each folder may import only from those before it.
const ORDER = [
  'core/values',
  'core/formats',
  'core/kubelet',
  'core/profile',
  'core/ensure',
  'core/check',
  'core/render',
  'core/mutate',
  'core/plan',
  'core/fleet',
  'core/survey',
  'core/pressure',
  'kube',
  'host',
  'webhook',
  'rollout',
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
      to: { pathNot: '^src/core/|^node_modules/(zod|yaml|smol-toml)/|^crypto$' },
    },
    {
      name: 'core-uses-crypto-only-to-hash',
      severity: 'error',
      from: { path: '^src/core/', pathNot: '/digest\\.ts$' },
      to: { path: '^crypto$' },
    },
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    exclude: { path: '\\.test\\.ts$' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};
