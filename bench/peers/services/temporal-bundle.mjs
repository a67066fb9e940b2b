// Bundles Temporal's workflows ahead of time, which spares each start of the worker some seconds.
import fs from 'node:fs';
import { bundleWorkflowCode } from '@temporalio/worker';
import { here } from '../../support.mjs';

const { code } = await bundleWorkflowCode({ workflowsPath: here('peers/services/temporal-workflows.mjs') });
fs.writeFileSync(here('../build/temporal-workflows.js'), code);
