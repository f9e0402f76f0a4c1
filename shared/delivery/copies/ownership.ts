import type { InventoryEntry } from '../../api/delivery.ts';
import { INSTALLATION_LABEL, MADE_BY_ANNOTATION, markOf } from '../../api/marks.ts';
import { describeRef, type KubeObject, refOf } from '../../api/object.ts';
import { ProblemError, waiting } from '../../api/outcome.ts';
import type { Copy } from './apply.ts';

/** Throws unless the object is ours, or we were told to take it. `identical` is only set under AdoptIfIdentical. */
export function claimOn(
  copy: Copy,
  live: KubeObject,
  known: InventoryEntry | undefined,
  identical: boolean,
): 'ours' | 'adopt' {
  const where = `${describeRef(refOf(live))} on ${copy.target}`;
  const mark = markOf(live);
  const { installation, policy, source } = copy.mark;
  if (live.metadata.deletionTimestamp) {
    throw new ProblemError(waiting('Terminating', `${where} is being deleted; it is made again once it has gone`));
  }
  if (mark?.installation === installation && mark.policy === policy && mark.source === source) return 'ours';
  if (mark) {
    const owner =
      mark.installation === installation ? `${mark.policy} (${mark.source})` : 'another kubeferry installation';
    const fix = `stop one of the two from selecting it, or delete it, or remove its ${INSTALLATION_LABEL} label`;
    throw new ProblemError(waiting('OwnedElsewhere', `${where} belongs to ${owner} and was left alone; ${fix}`));
  }
  if (known?.uid === live.metadata.uid) return 'ours';
  if (copy.isSource?.(live)) {
    const message = `${where} is itself a source of this policy and was left alone; copy to another namespace`;
    throw new ProblemError(waiting('AlreadyExists', message));
  }
  const madeByUs = live.metadata.annotations?.[MADE_BY_ANNOTATION] === installation;
  if (madeByUs || identical || copy.existing === 'Overwrite') return 'adopt';
  const how = copy.existing === 'Refuse' ? 'was not made by kubeferry' : 'has other content';
  const fix = `delete it, or set spec.existing to ${copy.existing === 'Refuse' ? 'AdoptIfIdentical or ' : ''}Overwrite`;
  throw new ProblemError(waiting('AlreadyExists', `${where} ${how} and was left alone; ${fix}`));
}
