import { Duration, Validations } from 'aws-cdk-lib';
import { DeduplicationScope, FifoThroughputLimit, Queue, QueueEncryption, type QueueProps } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { MAX_RECEIVES } from '../../shared/queue/limits.ts';

const COMMON: QueueProps = {
  encryption: QueueEncryption.SQS_MANAGED,
  enforceSSL: true,
  retentionPeriod: Duration.days(14),
  // How long a crashed handler holds its keys. Twice the reconciler's time-out.
  visibilityTimeout: Duration.minutes(2),
};

const HIGH_THROUGHPUT_FIFO: QueueProps = {
  ...COMMON,
  fifo: true,
  deduplicationScope: DeduplicationScope.MESSAGE_GROUP,
  fifoThroughputLimit: FifoThroughputLimit.PER_MESSAGE_GROUP_ID,
};

export class Queues extends Construct {
  /** Keys to reconcile. */
  readonly work: Queue;
  /** Timers. A standard queue, because FIFO cannot delay one message. */
  readonly wait: Queue;
  readonly dead: Queue;

  constructor(scope: Construct, id: string) {
    super(scope, id);
    this.dead = new Queue(this, 'Dead', HIGH_THROUGHPUT_FIFO);
    this.work = new Queue(this, 'Work', {
      ...HIGH_THROUGHPUT_FIFO,
      deadLetterQueue: { queue: this.dead, maxReceiveCount: MAX_RECEIVES },
    });
    this.wait = new Queue(this, 'Wait', COMMON);
    Validations.of(this.wait).acknowledge({
      id: 'AwsSolutions-SQS3',
      reason: 'A timer is retried until it is queued. The timer function itself dead-letters one that it cannot read.',
    });
  }

  /** Tells a function or a pod where the queues are. */
  get environment(): Record<string, string> {
    return {
      KUBEFERRY_WORK_QUEUE_URL: this.work.queueUrl,
      KUBEFERRY_WAIT_QUEUE_URL: this.wait.queueUrl,
      KUBEFERRY_DEAD_QUEUE_URL: this.dead.queueUrl,
    };
  }
}
