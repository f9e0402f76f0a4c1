import { Names } from '../../shared/controllers/virtual/names.ts';
import { planOf } from '../../shared/controllers/virtual/plan.ts';

export const single = new Names('vc', 'team', false);
export const multi = new Names('vc', 'team', true);
export const aPolicy = (spec = {}, name = 'vc') => ({
  metadata: { name },
  spec: { virtual: 'v', host: 'h', namespace: 'team', multiNamespace: false, ...spec },
});
export const aPlan = (spec, name) => planOf(aPolicy(spec, name), 'hub');
