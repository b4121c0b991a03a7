package admin

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/webhooks"
	"example.com/rlsd/tiers/store"
)

// webhookStatusTimeout lets the webhooks be listed while etcd is down.
const webhookStatusTimeout = 2 * time.Second

func (m *methods) AddWebhook(ctx context.Context, request *adminv1.AddWebhookRequest) (*adminv1.AddWebhookResponse, error) {
	added, err := m.webhooks.Add(ctx, store.Intent{Action: "webhook.add", Reason: request.Reason, DryRun: request.DryRun},
		webhooks.Options{URL: request.Url, Events: request.Events, Percents: request.At, TextOnly: request.TextOnly})
	if err != nil {
		return nil, err
	}
	response := &adminv1.AddWebhookResponse{Webhook: webhookMessage(added)}
	if !request.DryRun {
		response.Secret = added.Secret
	}
	return response, nil
}

func (m *methods) ListWebhooks(ctx context.Context, _ *adminv1.ListWebhooksRequest) (*adminv1.ListWebhooksResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, webhookStatusTimeout)
	defer cancel()
	response := &adminv1.ListWebhooksResponse{}
	for _, webhook := range m.webhooks.List() {
		listed := webhookMessage(webhook)
		if status, err := m.webhooks.Status(ctx, webhook.ID); err == nil {
			listed.Status = &adminv1.WebhookStatus{
				State: status.State(), Pending: status.Pending, Expired: status.Expired, LastError: status.LastError,
				LastDelivered: adminmsg.Timestamp(status.LastDelivered), FailingSince: adminmsg.Timestamp(status.FailingSince),
			}
		}
		response.Webhooks = append(response.Webhooks, listed)
	}
	return response, nil
}

func (m *methods) TestWebhook(ctx context.Context, request *adminv1.TestWebhookRequest) (*adminv1.TestWebhookResponse, error) {
	tested, err := m.webhooks.Test(ctx, request.Id)
	return &adminv1.TestWebhookResponse{Webhook: webhookMessage(tested)}, err
}

func (m *methods) DeleteWebhook(ctx context.Context, request *adminv1.DeleteWebhookRequest) (*adminv1.DeleteWebhookResponse, error) {
	// Deleting a webhook frees space, and may stop events from leaking, so it is allowed when etcd is nearly full.
	deleted, err := m.webhooks.Delete(ctx, store.Intent{Action: "webhook.delete", Reason: request.Reason, DryRun: request.DryRun, Urgent: true}, request.Id)
	return &adminv1.DeleteWebhookResponse{Webhook: webhookMessage(deleted)}, err
}

func webhookMessage(webhook webhooks.Webhook) *adminv1.Webhook {
	return &adminv1.Webhook{
		Id: webhook.ID, Host: webhook.Host(), Events: webhook.Takes(), At: webhook.At(), TextOnly: webhook.TextOnly, Created: timestamppb.New(webhook.Created),
	}
}
