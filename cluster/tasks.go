package cluster

import (
	"context"
	"time"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/internal/etcd/etcdhealth"
	"example.com/rlsd/internal/wait"
)

// This file carries out the tasks that the ownership machine asks for during a handover.

// startTask is called with c.mu held.
func (c *Cluster) startTask(task ownership.Action) {
	to := c.remotes[task.Peer.Run]
	c.tasks.Go(func() {
		err := c.runTask(task, to)
		if err != nil && c.running.Err() == nil {
			c.log.Warn("a step of a handover failed", "step", task.Kind, "peer", task.Peer.Address, "error", err)
		}
		c.step(ownership.TaskEnded{Task: task.Task, OK: err == nil})
	})
}

func (c *Cluster) runTask(task ownership.Action, to *remote) error {
	if task.Kind == ownership.Flush || task.Kind == ownership.HandOff {
		c.awaitVerdicts(c.running)
	}
	timeout := c.config.PeerTimeout + longestWait
	if (task.Kind == ownership.Flush || task.Kind == ownership.AnnounceLeft) && !c.view.Load().alone {
		// A replica that is leaving has little time, and can turn to its peers instead.
		timeout = etcdhealth.LostAfter
	}
	ctx, cancel := context.WithTimeout(c.running, timeout)
	defer cancel()
	switch task.Kind {
	case ownership.CatchUp:
		return c.whileEtcdAnswers(ctx, c.config.PeerTimeout, c.mirror.Sync)
	case ownership.Flush:
		if c.view.Load().alone {
			return c.journal.FlushLast(ctx)
		}
		return c.journal.Flush(ctx)
	case ownership.SendClaim:
		return to.link.Claim(ctx, task.Claim)
	case ownership.HandOff:
		caughtUp, err := to.link.HandOff(ctx, c.journal.Unwritten())
		if err == nil && !caughtUp && !task.MustYield {
			return errEtcdSilent
		}
		return err
	default:
		return c.announceLeft(ctx)
	}
}

// whileEtcdAnswers runs a task, and cancels it if etcd is lost. A slow etcd is waited for.
// etcd counts as lost when it has been silent for grace, or for etcdhealth.LostAfter if
// that is longer. The task always gets at least grace.
func (c *Cluster) whileEtcdAnswers(ctx context.Context, grace time.Duration, task func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for pause := grace; wait.Sleep(ctx, pause); pause = ownership.TickEvery {
			if c.mirror.Health().Silence >= max(grace, etcdhealth.LostAfter) {
				cancel(errEtcdSilent)
			}
		}
	}()
	err := task(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
