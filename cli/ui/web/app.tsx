import { useEffect, useRef } from 'react';
import { createRoot } from 'react-dom/client';
import { Link, Route, Router, Switch, useLocation } from 'wouter';
import { type Connection, ConnectionContext, usePulse } from './data.ts';
import { DeadLettersPage } from './dead-letters.tsx';
import { FleetPage } from './fleet.tsx';
import { hashRouting } from './location.ts';
import { Badge, Heading } from './parts.tsx';
import { PolicyPage } from './policy.tsx';
import { TargetPage } from './target.tsx';
import { WhyPage } from './why.tsx';

function warningOf({ serverLost, outage, pipelineRunning, lostAt }: Connection): string | undefined {
  const stale = `This is how things stood at ${lostAt?.toLocaleTimeString()}.`;
  if (serverLost) return `"kubeferry ui" has stopped. ${stale} Start it again, and open its new address.`;
  if (outage) return `The hub is lost. ${stale} It is being tried again: ${outage}`;
  return pipelineRunning === false
    ? 'The pipeline is not running, so this may be out of date. Start it with "kubeferry run".'
    : undefined;
}

function App() {
  const connection = usePulse();
  const [path] = useLocation();
  const main = useRef<HTMLElement>(null);
  const warning = warningOf(connection);
  // A new page starts at its top, for the keyboard too.
  useEffect(() => main.current?.focus({ preventScroll: true }), [path]);
  const tab = (href: string, label: string) => (
    <Link href={href} aria-current={path === href ? 'page' : undefined}>
      {label}
    </Link>
  );
  return (
    <ConnectionContext value={connection}>
      <header>
        <strong>
          <img src="icon.svg" alt="" width="22" height="22" /> kubeferry
        </strong>
        <nav>
          {tab('/', 'Fleet')}
          {tab('/dead-letters', 'Dead letters')}
        </nav>
        <span className="muted">
          {connection.hub}
          {connection.readOnly && ' · read-only'}
        </span>
        {connection.hub && <Badge state={warning ? 'waiting' : 'synced'} word={warning ? 'Stale' : 'Live'} />}
      </header>
      <main ref={main} tabIndex={-1}>
        {warning && (
          <p className="notice waiting" role="alert">
            {warning}
          </p>
        )}
        <Switch>
          <Route path="/" component={FleetPage} />
          <Route path="/dead-letters" component={DeadLettersPage} />
          <Route path="/policy/:kind/:name">{({ kind, name }) => <PolicyPage id={`${kind}/${name}`} />}</Route>
          <Route path="/target/:name">{({ name }) => <TargetPage name={name} />}</Route>
          <Route path="/why/:kind/:name/:target">
            {({ kind, name, target }) => <WhyPage id={`${kind}/${name}`} target={target} />}
          </Route>
          <Route>
            <Heading title="There is no such page">
              <Link href="/">Go to the fleet</Link>
            </Heading>
          </Route>
        </Switch>
      </main>
    </ConnectionContext>
  );
}

createRoot(document.getElementById('app') as HTMLElement).render(
  <Router {...hashRouting}>
    <App />
  </Router>,
);
