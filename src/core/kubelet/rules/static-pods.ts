// Credentials that a kubelet would send unencrypted when it fetches static pods.
import { cleartextCredentials } from '../../values/cleartext.ts';
import { startOf } from '../../values/diagnostic.ts';
import type { Settings } from '../settings.ts';
import { finding, type Finding, type Rule } from './finding.ts';

function* credentials(settings: Settings): Iterable<Finding> {
  const about = ['staticPodURL', 'staticPodURLHeader'];
  const found = cleartextCredentials(settings.text('staticPodURL'), settings.map('staticPodURLHeader'), () =>
    startOf(''),
  );
  for (const { message, fix } of found) yield finding('cleartext-credential', about, message, fix);
}

export const staticPodRules: Rule[] = [credentials];
