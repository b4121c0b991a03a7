package admin

import (
	"encoding/json"
	"net/http"
	"path"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func TestEveryListedMethodTakesAPlainPostAndAnswersAsDescribed(t *testing.T) {
	f := newFixture(t)
	f.call("AddContract", `{"account": "acme", "limits": {"per_minute": 5, "per_hour": 50, "per_day": "unlimited"}}`, &adminv1.AddContractResponse{})
	f.call("CreateKey", `{"account": "acme"}`, &adminv1.CreateKeyResponse{})
	_, text := f.send(http.MethodGet, "/openapi.json", rootToken, "")
	document, err := openapi3.NewLoader().LoadFromData([]byte(text))
	require.NoError(t, err)
	require.NoError(t, document.Validate(t.Context()))

	post := func(operation *openapi3.Operation, body string) int {
		status, answer := f.post(operation.OperationID, rootToken, body)
		described := operation.Responses.Default()
		if status == http.StatusOK {
			described = operation.Responses.Status(status)
		}
		if described.Value.Content.Get("text/csv") != nil {
			assert.Equal(t, "day,account,admitted,denied,shadow_denied\n", answer)
			return status
		}
		var value any
		require.NoError(t, json.Unmarshal([]byte(answer), &value), operation.OperationID)
		assert.NoError(t, described.Value.Content.Get("application/json").Schema.Value.VisitJSON(value), operation.OperationID)
		return status
	}
	for _, procedure := range document.Paths.InMatchingOrder() {
		operation := document.Paths.Value(procedure).Post
		require.Equal(t, path.Base(procedure), operation.OperationID)
		request := operation.RequestBody.Value.Content.Get("application/json").Schema.Value
		assert.Equal(t, len(request.Required) == 0, post(operation, "{}") == http.StatusOK, "whether %s takes an empty request", procedure)
		assert.Equal(t, http.StatusBadRequest, post(operation, `{"misspelt": 1}`), procedure)
		if request.Properties["account"] != nil && request.Properties["dry_run"] != nil {
			post(operation, `{"account": "acme", "dry_run": true}`)
		} else if request.Properties["account"] != nil {
			post(operation, `{"account": "acme"}`)
		}
	}

	eachMethod(func(method string) {
		if document.Paths.Value("/rlsd.admin.v1.AdminService/"+method) == nil {
			_, answer := f.post(method, rootToken, "{}")
			assert.Contains(t, answer, method+" is a stream")
		}
	})
}
