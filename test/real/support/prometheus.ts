// Debian's Prometheus server, unpacked and listening only on the lab's network. It ends with the lab.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { output, writeFiles } from '../../support/run.ts';
import { LAB_DIR } from './judges.ts';
import { eventually, lab } from './lab.ts';
import { debianProgram } from './programs.ts';

const ADDRESS = '10.77.0.1';
const FOLDER = join(LAB_DIR, 'state/prometheus');

export const PROMETHEUS_URL = `http://${ADDRESS}:9090`;
/** The same server, behind a mock proxy that wants `TOKEN`. */
export const GUARDED_URL = `https://${ADDRESS}:9443`;
export const TOKEN = 'lab-token-5c1e97d04b';
export const CRITICAL_ALERTS = 'ALERTS{severity="critical"}';

const CONFIG = {
  global: { scrape_interval: '1s', evaluation_interval: '1s' },
  rule_files: ['rules.yml'],
  scrape_configs: [{ job_name: 'shop', static_configs: [{ targets: [`${ADDRESS}:9101`] }] }],
};
const RULES = {
  groups: [
    { name: 'shop', rules: [{ alert: 'ShopErrors', expr: 'shop_errors > 0', labels: { severity: 'critical' } }] },
  ],
};

/** Returns the certificate of the proxy, which signs itself. */
export async function startPrometheus(): Promise<{ ca: string }> {
  const server = await debianProgram('prometheus', 'prometheus');
  mkdirSync(FOLDER, { recursive: true });
  writeFiles(FOLDER, {
    'prometheus.yml': JSON.stringify(CONFIG),
    'rules.yml': JSON.stringify(RULES),
    metrics: 'shop_errors 0\n',
    token: TOKEN,
  });
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -keyout tls.key -out tls.crt';
  const names = ['-subj', '/CN=prometheus', '-addext', `subjectAltName=IP:${ADDRESS}`];
  await output('openssl', [...request.split(' '), ...names], { cwd: FOLDER });

  const neighbours = resolve('test/real/support/prometheus-neighbours.mjs');
  await lab(['daemon', 'prometheus-neighbours', process.execPath, neighbours, FOLDER, ADDRESS]);
  const flags = [`--config.file=${FOLDER}/prometheus.yml`, `--storage.tsdb.path=${FOLDER}/data`];
  await lab(['daemon', 'prometheus', server, ...flags, `--web.listen-address=${ADDRESS}:9090`]);
  await eventually(async () => (await ask('shop_errors')).data.result.length === 1);
  return { ca: readFileSync(join(FOLDER, 'tls.crt'), 'utf8') };
}

export async function ask(query: string): Promise<any> {
  const curl = ['curl', '-sS', '--noproxy', '*', '-G', '--data-urlencode', `query=${query}`];
  return JSON.parse(await lab(['run', ...curl, `${PROMETHEUS_URL}/api/v1/query`]));
}

/** Returns once the alert ShopErrors fires, or has ended. */
export async function setAlert(isFiring: boolean): Promise<void> {
  writeFileSync(join(FOLDER, 'metrics.new'), `shop_errors ${Number(isFiring)}\n`);
  renameSync(join(FOLDER, 'metrics.new'), join(FOLDER, 'metrics'));
  await eventually(async () => (await ask(CRITICAL_ALERTS)).data.result.length === Number(isFiring));
}
