package replica

import "context"

// wire makes the parts. Each may use those before it.
func (r *Replica) wire(ctx context.Context) error {
	for _, part := range []func(context.Context) error{
		r.wireMetrics,
		r.wireTLS,
		r.wireEtcd,
		r.wireTiers,
		r.wireRules,
		r.wireCluster,
		r.wireInvoice,
		r.wireWebhooks,
		r.wireGateway,
		r.wireAdmin,
	} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	return nil
}

// run adds a task that runs until the replica has handed over. Its failure stops the replica.
func (r *Replica) run(task func(context.Context) error) {
	r.tasks = append(r.tasks, task)
}

// runAfter is run for a task that begins once the channel is closed.
func (r *Replica) runAfter(begin <-chan struct{}, task func(context.Context) error) {
	r.run(func(ctx context.Context) error {
		select {
		case <-begin:
			return task(ctx)
		case <-ctx.Done():
			return nil
		}
	})
}

// closeAtEnd adds a clean-up. They run after all tasks have ended, the last first.
func (r *Replica) closeAtEnd(closer func()) {
	r.closers = append(r.closers, closer)
}
