package tiers

import (
	"context"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// GetSettings gives the settings of the whole service.
func (s *Store) GetSettings(context.Context, *adminv1.GetSettingsRequest) (*adminv1.GetSettingsResponse, error) {
	state := s.state()
	return &adminv1.GetSettingsResponse{Settings: &adminv1.Settings{Shadow: state.shadow}, ReplicaShadow: state.replicaShadow}, nil
}

// SetServiceShadow turns shadow mode on or off for every account.
func (s *Store) SetServiceShadow(ctx context.Context, request *adminv1.SetServiceShadowRequest) (*adminv1.SetServiceShadowResponse, error) {
	response := &adminv1.SetServiceShadowResponse{After: &adminv1.Settings{Shadow: request.Shadow}}
	_, err := s.write(ctx, "settings.shadow", intentOf(request), func(tx *transaction) error {
		response.Before = &adminv1.Settings{Shadow: tx.shadow}
		if tx.shadow != request.Shadow || tx.intact(settingsKey) != nil {
			tx.putSettings(request.Shadow)
		}
		return nil
	})
	return response, err
}

// putSettings stores the defaults as no record, so turning shadow mode off is
// also how a damaged one is deleted.
func (tx *transaction) putSettings(shadow bool) {
	var stored proto.Message
	if shadow {
		stored = &tiersv1.Settings{Shadow: true}
	}
	tx.put(settingsKey, tx.settingsVersion, stored, &adminv1.AuditEntry{Before: settingsSubject(tx.shadow), After: settingsSubject(shadow)})
}
