package etcdclient

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A ConditionalKV lets writes and transactions through only while a condition holds in
// etcd. Each is nested in a transaction on that condition, so that no write can
// slip in between a check and its effect. Plain reads pass unchanged.
type ConditionalKV struct {
	clientv3.KV
	// Condition gives the comparison for the next write, or an error that refuses it.
	Condition func() (clientv3.Cmp, error)
	// Failed is the error of a write whose condition did not hold.
	Failed error
}

// Do implements clientv3.KV.
func (c ConditionalKV) Do(ctx context.Context, op clientv3.Op) (clientv3.OpResponse, error) {
	if op.IsGet() {
		return c.KV.Do(ctx, op)
	}
	condition, err := c.Condition()
	if err != nil {
		return clientv3.OpResponse{}, err
	}
	outer, err := c.KV.Txn(ctx).If(condition).Then(op).Commit()
	if err != nil {
		return clientv3.OpResponse{}, err
	} else if !outer.Succeeded {
		return clientv3.OpResponse{}, c.Failed
	}
	// Only the outer response is sure to carry the revision.
	inner := outer.Responses[0]
	switch {
	case op.IsPut():
		response := (*clientv3.PutResponse)(inner.GetResponsePut())
		response.Header = outer.Header
		return response.OpResponse(), nil
	case op.IsDelete():
		response := (*clientv3.DeleteResponse)(inner.GetResponseDeleteRange())
		response.Header = outer.Header
		return response.OpResponse(), nil
	default:
		response := (*clientv3.TxnResponse)(inner.GetResponseTxn())
		response.Header = outer.Header
		return response.OpResponse(), nil
	}
}

// Put implements clientv3.KV.
func (c ConditionalKV) Put(ctx context.Context, key, value string, options ...clientv3.OpOption) (*clientv3.PutResponse, error) {
	response, err := c.Do(ctx, clientv3.OpPut(key, value, options...))
	return response.Put(), err
}

// Delete implements clientv3.KV.
func (c ConditionalKV) Delete(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.DeleteResponse, error) {
	response, err := c.Do(ctx, clientv3.OpDelete(key, options...))
	return response.Del(), err
}

// Txn implements clientv3.KV.
func (c ConditionalKV) Txn(ctx context.Context) clientv3.Txn { return &conditionalTxn{ctx: ctx, kv: c} }

type conditionalTxn struct {
	ctx             context.Context
	kv              ConditionalKV
	conditions      []clientv3.Cmp
	then, otherwise []clientv3.Op
}

func (t *conditionalTxn) If(conditions ...clientv3.Cmp) clientv3.Txn {
	t.conditions = conditions
	return t
}

func (t *conditionalTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	t.then = ops
	return t
}

func (t *conditionalTxn) Else(ops ...clientv3.Op) clientv3.Txn {
	t.otherwise = ops
	return t
}

func (t *conditionalTxn) Commit() (*clientv3.TxnResponse, error) {
	response, err := t.kv.Do(t.ctx, clientv3.OpTxn(t.conditions, t.then, t.otherwise))
	return response.Txn(), err
}
