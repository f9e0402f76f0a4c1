import { useState } from 'react';
import { Link } from 'wouter';
import type { DeadKey } from '../../dlq-rows.ts';
import { ActionButton } from './action-button.tsx';
import { useParameter, useView } from './data.ts';
import { Card, Heading, Loaded, policyPath, SearchField, Table, Time } from './parts.tsx';

const idOf = ({ controller, key }: DeadKey): string => `${controller} ${key}`;

function Owner({ policy }: DeadKey) {
  return (
    policy && (
      <Link href={policy.startsWith('Target/') ? `/${policy.replace('T', 't')}` : policyPath(policy)}>{policy}</Link>
    )
  );
}

export function DeadLettersPage() {
  const [refresh, setRefresh] = useState(0);
  const [filter, setFilter] = useParameter('filter');
  const view = useView<DeadKey[]>('dead-letters', {}, refresh);
  const readAgain = () => setRefresh(refresh + 1);
  const rows = (view.value ?? []).filter(({ key, policy, reasons, targets, state }) =>
    [key, policy, reasons, targets, state].join(' ').toLowerCase().includes(filter.toLowerCase()),
  );
  const keys = rows.filter(({ key }) => key).map(idOf);
  return (
    <>
      <Heading title="Dead letters">
        <p className="muted">Keys that are not tried again until something changes, or you replay them</p>
      </Heading>
      <search className="filters">
        <SearchField label="Filter" example="Policy, target, reason or state" value={filter} onChange={setFilter} />
        <button type="button" onClick={readAgain}>
          Refresh
        </button>
        {keys.length > 0 && (
          <ActionButton
            primary
            label={`Replay ${keys.length === 1 ? 'this key' : `these ${keys.length} keys`}`}
            request={{ action: 'replay', keys }}
            onDone={readAgain}
          />
        )}
      </search>
      <Card title="Keys">
        <Loaded from={view}>
          {(all) => (
            <Table
              label="Dead letters"
              rows={rows}
              empty={all.length > 0 ? 'Nothing matches. Clear the filter.' : 'There are no dead letters.'}
              columns={{
                Policy: Owner,
                Key: (row) => (
                  <details>
                    <summary>{row.key ?? 'Unreadable'}</summary>
                    <p>{row.message ?? 'It has no problem on record now.'}</p>
                    <code>{row.body ?? idOf(row)}</code>
                  </details>
                ),
                Reason: ({ reasons }) => reasons.join(', '),
                Targets: ({ targets }) => targets.join(', '),
                Since: ({ since }) => <Time at={since} />,
                Now: ({ state }) => state,
              }}
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}
