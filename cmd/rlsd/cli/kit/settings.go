package kit

import (
	"context"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// TrySettings asks for the service's settings on behalf of a command that can
// do without a server, and so does not wait long for one.
func (c *AdminClient) TrySettings(ctx context.Context) (*adminv1.Settings, error) {
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	response, err := c.GetSettings(ctx, &adminv1.GetSettingsRequest{})
	return response.GetSettings(), err
}
