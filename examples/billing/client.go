package main

import (
	"context"
	"fmt"
	"net/http"

	"example.com/rlsd/examples/billing/adminapi"
)

func newClient(url, token string) (*adminapi.ClientWithResponses, error) {
	return adminapi.NewClientWithResponses(url, adminapi.WithRequestEditorFn(func(_ context.Context, request *http.Request) error {
		request.Header.Set("Authorization", "Bearer "+token)
		return nil
	}))
}

// reply is what the answers of all the generated methods have in common.
type reply interface {
	StatusCode() int
	GetJSONDefault() *adminapi.Error
}

// check turns rlsd's refusal of a call into an error.
func check[Reply reply](answer Reply, err error) error {
	switch {
	case err != nil || answer.StatusCode() == http.StatusOK:
		return err
	case answer.GetJSONDefault() != nil:
		return fmt.Errorf("%s: %s", answer.GetJSONDefault().Code, answer.GetJSONDefault().Message)
	}
	return fmt.Errorf("the answer has the status %d", answer.StatusCode())
}
