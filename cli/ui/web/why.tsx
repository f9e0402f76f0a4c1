import { Link } from 'wouter';
import { HUB_NAME } from '../../../shared/api/names.ts';
import type { Explanation } from '../../../shared/views/why.ts';
import { useView } from './data.ts';
import { Card, Heading, Loaded, policyPath } from './parts.tsx';

export function WhyPage({ id, target }: { id: string; target: string }) {
  return (
    <>
      <Heading title={`${id} on ${target}`}>
        <p>
          <Link href={policyPath(id)}>The policy</Link>
          {target !== HUB_NAME && (
            <>
              {' '}
              · <Link href={`/target/${target}`}>The target</Link>
            </>
          )}
        </p>
      </Heading>
      <Loaded from={useView<Explanation>('why', { id, target })}>
        {({ ok, reason, causes, fix }) => (
          <>
            <Card title={ok ? 'It is in step' : 'Why it is not in step'}>
              <code className="label">{reason}</code>
              <ol className="causes">
                {causes.map((cause) => (
                  <li key={cause}>{cause}</li>
                ))}
              </ol>
            </Card>
            {fix && (
              <Card title="To fix it">
                <p>{fix}</p>
              </Card>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
