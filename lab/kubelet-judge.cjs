// Runs inside the sandbox of kubelet-verdict.sh: invents a machine and a runtime, starts the kubelet, reports.
const { spawn } = require('node:child_process');
const fs = require('node:fs');
const http2 = require('node:http2');
const https = require('node:https');

const observing = Boolean(process.env.OBSERVE);
const put = (file, text) => {
  fs.mkdirSync(file.replace(/\/[^/]*$/, ''), { recursive: true });
  fs.writeFileSync(file, `${text}\n`);
};

// The invented machine.
const sys = '/sys/devices/system';
let cpuinfo = '';
for (let cpu = 0; cpu < 8; cpu++) {
  const node = cpu >> 2,
    core = (cpu >> 1) & 1;
  put(`${sys}/cpu/cpu${cpu}/topology/core_id`, core);
  put(`${sys}/cpu/cpu${cpu}/topology/physical_package_id`, node);
  put(`${sys}/node/node${node}/distance`, node ? '20 10' : '10 20');
  put(`${sys}/node/node${node}/meminfo`, `Node ${node} MemTotal: 8388608 kB`);
  put(`${sys}/node/node${node}/hugepages/hugepages-2048kB/nr_hugepages`, 0);
  fs.mkdirSync(`${sys}/cpu/cpu${cpu}/cache`);
  fs.symlinkSync(`${sys}/cpu/cpu${cpu}`, `${sys}/node/node${node}/cpu${cpu}`);
  cpuinfo += `processor\t: ${cpu}\ncpu MHz\t\t: 2000.000\nphysical id\t: ${node}\ncore id\t\t: ${core}\n\n`;
}
put(`${sys}/cpu/online`, '0-7');
put('/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages', 0);
put('/fake/cpuinfo', cpuinfo);
put('/fake/meminfo', 'MemTotal: 16777216 kB\nMemFree: 16000000 kB\nSwapTotal: 0 kB');
put('/fake/swaps', `Filename Type Size Used Priority${process.env.SWAP ? '\n/swap file 1048576 0 -2' : ''}`);

// Default (webhook) auth needs an API client. Nothing listens on this namespace's loopback port.
put(
  '/etc/kubeconfig',
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'c',
    clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:6443' } }],
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'c' } }],
    users: [{ name: 'c', user: { token: 'none' } }],
  }),
);

// A CRI that answers Version, does not know RuntimeConfig and has nothing to list.
const field = (n, text) => Buffer.from([(n << 3) | 2, text.length, ...Buffer.from(text)]);
const version = Buffer.concat(['0.1.0', 'mock', '1.0.0', 'v1'].map((text, i) => field(i + 1, text)));
// With a runtime that is not ready, the kubelet serves its API but never goes on to the kernel tunables.
const ready = (type) => [10, 16, ...field(1, type), 16, observing ? 0 : 1];
const status = Buffer.from([10, 36, ...ready('RuntimeReady'), ...ready('NetworkReady')]);
const cri = http2.createServer().on('stream', (stream, headers) => {
  const method = headers[':path'].split('/').pop();
  const body = { Version: version, Status: status }[method] ?? Buffer.alloc(0);
  const known = headers[':path'].startsWith('/runtime.v1.') && method !== 'RuntimeConfig';
  stream.on('error', () => {}).resume();
  stream.respond({ 'content-type': 'application/grpc' }, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': known ? 0 : 12 }));
  stream.end(Buffer.from([0, 0, 0, 0, body.length, ...body]));
});

let log = '';
// klog prints a multi-line value as key=<, tab-indented lines, then " >".
const entries = () =>
  log.replace(/<\n((?:\t.*\n)*) >/g, (_, text) => JSON.stringify(text.trim().replace(/\s*\n\t\s*/g, ' '))).split('\n');
function finish(code, message, observed = {}) {
  const lines = entries();
  const warnings = lines
    .filter((line) => /lenient|has been deprecated|feature gate .*will be removed/i.test(line))
    .map(clean);
  const node = lines.find((line) => line.includes('nodeConfig={'));
  const effective = node ? JSON.parse(node.split('nodeConfig=')[1]) : null;
  fs.writeSync(2, log);
  fs.writeSync(
    1,
    JSON.stringify({
      accepted: [true, false, null][code],
      message: clean(message),
      warnings: [...new Set(warnings)],
      effective,
      ...observed,
    }) + '\n',
  );
  process.exit(code);
}
const clean = (line) => line.replace(/^[IWEF]\d{4} [^\]]*\] /, '').trim();

const get = (path) =>
  new Promise((resolve, reject) => {
    https
      .get({ host: '127.0.0.1', port: 10250, path, rejectUnauthorized: false }, (response) => {
        resolve(response.toArray().then((chunks) => Buffer.concat(chunks).toString()));
      })
      .on('error', reject);
  });

async function observe() {
  try {
    const configz = JSON.parse(await get('/configz')).kubeletconfig;
    const metrics = (await get('/metrics')).split('\n').filter((line) => line.startsWith('kubernetes_feature_enabled'));
    finish(0, '', { configz, metrics });
  } catch {
    setTimeout(() => void observe(), 100);
  }
}

cri.listen('/run/containerd/containerd.sock', () => {
  const config = fs.existsSync('/case/config.yaml') ? fs.readFileSync('/case/config.yaml', 'utf8') : undefined;
  const kubelet = spawn('/case/kubelet', [
    ...(config === undefined ? [] : ['--config=/case/config.yaml']),
    '--kubeconfig=/etc/kubeconfig',
    '--v=2',
    ...(/format\W+json/.test(config ?? '') ? ['--logging-format=text'] : []),
    ...process.argv.slice(2),
  ]);
  const read = (chunk) => {
    log += chunk;
  };
  kubelet.stdout.on('data', read);
  kubelet.stderr.on('data', read);
  kubelet.on('close', () => {
    const last = entries().findLast((line) =>
      /command failed|Failed to (start|listen)|Failed to register CRI auth|^Error: |^panic: /.test(line),
    );
    if (!last) finish(2, 'the kubelet stopped without saying why');
    else if (last.startsWith('panic: runtime error')) finish(2, last);
    else if (/Failed to start ContainerManager.*kernel\/panic\b/.test(last)) finish(0, '');
    else finish(1, last);
  });
  if (observing) void observe();
  setTimeout(() => finish(2, 'timed out'), 20000);
});
