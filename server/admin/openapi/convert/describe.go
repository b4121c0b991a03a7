package main

import (
	"fmt"
	"net/http"
	"path"

	"connectrpc.com/connect"
	"github.com/getkin/kin-openapi/openapi3"
	"google.golang.org/protobuf/reflect/protoreflect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
)

const schemaPrefix = "#/components/schemas/"

// describe makes a document of the methods that work as a plain POST, and of the schemas that they use.
func describe(converted *openapi3.T) (*openapi3.T, error) {
	document := &openapi3.T{
		OpenAPI:  converted.OpenAPI,
		Info:     &openapi3.Info{Title: "rlsd admin API", Version: "v1"},
		Paths:    openapi3.NewPaths(),
		Security: openapi3.SecurityRequirements{{"token": {}}},
		Components: &openapi3.Components{
			Schemas:         openapi3.Schemas{"Amount": amountSchema().NewRef(), "Error": errorSchema().NewRef()},
			SecuritySchemes: openapi3.SecuritySchemes{"token": {Value: openapi3.NewSecurityScheme().WithType("http").WithScheme("bearer")}},
		},
	}
	schemas := schemaCopier{from: converted.Components.Schemas, to: document.Components.Schemas}
	service := adminv1.File_rlsd_admin_v1_admin_proto.Services().ByName("AdminService")
	var answers []protoreflect.MethodDescriptor
	for i := range service.Methods().Len() {
		method := service.Methods().Get(i)
		procedure, isCSV := fmt.Sprintf("/%s/%s", service.FullName(), method.Name()), method.Name() == "ExportUsageHistory"
		if (method.IsStreamingClient() || method.IsStreamingServer()) && !isCSV {
			continue
		}
		operation := converted.Paths.Value(procedure).Post
		operation.Extensions = nil
		request := schemas.copy(operation.RequestBody.Value.Content.Get("application/json").Schema, method.Input(), false)
		request.Required = requiredFields()[string(method.Name())]
		for _, field := range request.Required {
			if request.Properties[field] == nil {
				return nil, fmt.Errorf("%s has no field %s to require", method.Name(), field)
			}
		}
		if isCSV {
			operation.AddResponse(http.StatusOK, response("The rows, as CSV.", "text/csv", openapi3.NewStringSchema().NewRef()))
		} else {
			answers = append(answers, method)
		}
		operation.AddResponse(0, response("The call failed.", "application/json", openapi3.NewSchemaRef(schemaPrefix+"Error", nil)))
		document.AddOperation(procedure, http.MethodPost, operation)
	}
	// The answers come last, so that the schemas which they are the first to reach are those that no request has.
	for _, method := range answers {
		operation := document.Paths.Value(fmt.Sprintf("/%s/%s", service.FullName(), method.Name())).Post
		schemas.copy(operation.Responses.Status(http.StatusOK).Value.Content.Get("application/json").Schema, method.Output(), true)
	}
	return document, nil
}

func response(description, mediaType string, schema *openapi3.SchemaRef) *openapi3.Response {
	return openapi3.NewResponse().WithDescription(description).WithContent(openapi3.NewContentWithSchemaRef(schema, []string{mediaType}))
}

type schemaCopier struct{ from, to openapi3.Schemas }

// copy takes over a schema and all that it refers to, unless it has them already. An answer
// has every field whose absence would mean nothing, so with onlyInAnswers those are required.
func (c schemaCopier) copy(reference *openapi3.SchemaRef, message protoreflect.MessageDescriptor, onlyInAnswers bool) *openapi3.Schema {
	name := path.Base(reference.Ref)
	if copied := c.to[name]; copied != nil {
		return copied.Value
	}
	c.to[name] = c.from[name]
	schema := c.to[name].Value
	describeByTitle(schema)
	for i := 0; message != nil && i < message.Fields().Len(); i++ {
		field := message.Fields().Get(i)
		if onlyInAnswers && !field.HasPresence() {
			schema.Required = append(schema.Required, string(field.Name()))
		}
		c.copyField(schema.Properties[string(field.Name())], field, onlyInAnswers)
	}
	return schema
}

func (c schemaCopier) copyField(property *openapi3.SchemaRef, field protoreflect.FieldDescriptor, onlyInAnswers bool) {
	if property.Ref == "" {
		describeByTitle(property.Value)
	}
	switch {
	case field.IsMap():
		property, field = property.Value.AdditionalProperties.Schema, field.MapValue()
	case field.IsList():
		property = property.Value.Items
	}
	switch {
	case field.Message() != nil && field.Message().FullName() == "google.protobuf.Value":
		// The protos use that type for nothing but amounts.
		property.Ref = schemaPrefix + "Amount"
	case property.Ref != "":
		c.copy(property, field.Message(), onlyInAnswers)
	}
}

// describeByTitle undoes the generator's guess that a short comment is a title, after which clients would name types.
func describeByTitle(schema *openapi3.Schema) {
	if schema.Description == "" {
		schema.Description = schema.Title
	}
	schema.Title = ""
}

func amountSchema() *openapi3.Schema {
	schema := openapi3.NewOneOfSchema(
		openapi3.NewInt64Schema().WithMin(0).WithMax(quota.MaxAmount),
		openapi3.NewStringSchema().WithEnum(quota.UnlimitedWord),
	)
	schema.Description = `A whole number, or "unlimited".`
	return schema
}

func errorSchema() *openapi3.Schema {
	var codes []any
	for code := connect.CodeCanceled; code <= connect.CodeUnauthenticated; code++ {
		codes = append(codes, code.String())
	}
	detail := openapi3.NewObjectSchema().WithProperties(map[string]*openapi3.Schema{
		"type": openapi3.NewStringSchema(), "value": openapi3.NewStringSchema(), "debug": openapi3.NewObjectSchema().WithAnyAdditionalProperties(),
	})
	detail.Description = `With invalid_argument, a google.rpc.BadRequest that names each field at fault. "debug" has it as JSON.`
	return openapi3.NewObjectSchema().WithRequired([]string{"code", "message"}).WithProperties(map[string]*openapi3.Schema{
		"code": openapi3.NewStringSchema().WithEnum(codes...), "message": openapi3.NewStringSchema(), "details": openapi3.NewArraySchema().WithItems(detail),
	})
}
