// Command convert turns the Swagger 2.0 that protoc-gen-openapiv2 writes into the admin
// API's OpenAPI 3, and adds what the protos cannot say: the token, errors, the type of an
// amount, and which fields are required.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: convert SWAGGER_FILE OPENAPI_FILE")
	}
	if err := convert(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func convert(from, to string) error {
	source, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	var swagger openapi2.T
	if err := json.Unmarshal(source, &swagger); err != nil {
		return err
	}
	converted, err := openapi2conv.ToV3(&swagger)
	if err != nil {
		return err
	}
	described, err := describe(converted)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(described, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(validate(text), os.WriteFile(to, append(text, '\n'), 0o644))
}

func validate(text []byte) error {
	document, err := openapi3.NewLoader().LoadFromData(text)
	if err != nil {
		return err
	}
	return document.Validate(context.Background())
}
