// Command grpc asks rlsd whether an account may make one request.
//
//	go run ./examples/grpc 127.0.0.1:8081 acme
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: grpc HOST:PORT ACCOUNT")
	}
	if err := ask(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func ask(address, account string) error {
	// A real caller keeps one connection for all of its calls.
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if token := os.Getenv("RLSD_GATEWAY_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "x-rlsd-gateway-token", token)
	}

	// Do not retry an error: the call may already have been counted.
	response, err := rlsv3.NewRateLimitServiceClient(conn).ShouldRateLimit(ctx, &rlsv3.RateLimitRequest{
		Domain: "api",
		Descriptors: []*ratelimitv3.RateLimitDescriptor{
			{Entries: []*ratelimitv3.RateLimitDescriptor_Entry{{Key: "account", Value: account}}},
		},
	})
	if err != nil {
		return err
	}
	status := response.GetStatuses()[0]
	switch {
	case response.GetOverallCode() == rlsv3.RateLimitResponse_OVER_LIMIT:
		fmt.Printf("denied: %s\n", response.GetRawBody())
	case status.GetCurrentLimit() == nil:
		fmt.Println("admitted, with no limit")
	default:
		fmt.Printf("admitted: %d left this %s\n", status.GetLimitRemaining(), status.GetCurrentLimit().GetName())
	}
	return nil
}
