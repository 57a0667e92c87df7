// The entry of the chart's bundle. It holds both programs, which share most of their code: Helm has room for one copy.
import { PROGRAM_VARIABLE } from '../../shared/names.ts';

void (process.env[PROGRAM_VARIABLE] === 'agent' ? import('../../agent/main.ts') : import('../../controller/main.ts'));
