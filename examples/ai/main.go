// Command ai is a toy AI API that tells rlsd what each answer cost. docs/ai-api.md walks through it.
//
// It has no limits of its own, and checks no keys. Its "model" repeats one word, and a word is a token.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"example.com/rlsd/client"
)

const (
	word           = "hello "
	maxTokens      = 2000
	tokensPerCent  = 100
	tokensPerChunk = 10
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	rlsd := flag.String("rlsd", "http://127.0.0.1:8083", "URL of a replica's --http-listen")
	flag.Parse()

	reporter := &client.Reporter{URL: *rlsd, Token: os.Getenv("RLSD_GATEWAY_TOKEN"), Client: &http.Client{Timeout: 5 * time.Second}}
	routes := http.NewServeMux()
	routes.Handle("POST /chat", chat{reporter})
	log.Fatal((&http.Server{Addr: *listen, Handler: routes, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe())
}

type chat struct{ rlsd *client.Reporter }

func (c chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tokens, err := strconv.Atoi(r.FormValue("tokens"))
	switch {
	case err != nil || tokens < 1 || tokens > maxTokens:
		// With no cost in the answer, the customer would pay the whole estimate.
		w.Header().Set("X-Rlsd-Cost", costOf(0).String())
		http.Error(w, fmt.Sprintf("tokens must be from 1 to %d", maxTokens), http.StatusBadRequest)
	case r.FormValue("stream") == "true":
		// The headers go out before the cost is known, so the API reports it to rlsd itself.
		sent := stream(r.Context(), w, tokens)
		if err := c.report(context.WithoutCancel(r.Context()), r.Header.Get("X-Rlsd-Ticket"), costOf(sent)); err != nil {
			log.Printf("the estimate stands for a request of %q: %v", r.Header.Get("X-Account-Id"), err)
		}
	default:
		w.Header().Set("X-Rlsd-Cost", costOf(tokens).String())
		fmt.Fprintln(w, strings.Repeat(word, tokens))
	}
}

func costOf(tokens int) client.Cost {
	return client.Cost{"tokens": int64(tokens), "cents": int64((tokens + tokensPerCent - 1) / tokensPerCent)}
}

// stream sends 100 tokens a second. It returns how many it sent before the end, or before the client hung up.
func stream(ctx context.Context, w http.ResponseWriter, tokens int) (sent int) {
	for sent < tokens && ctx.Err() == nil {
		chunk := min(tokensPerChunk, tokens-sent)
		fmt.Fprintln(w, strings.Repeat(word, chunk))
		_ = http.NewResponseController(w).Flush() // A hang-up ends the loop through ctx.
		sent += chunk
		time.Sleep(100 * time.Millisecond)
	}
	return sent
}

// report settles a request's estimate. A ticket counts only once, so it is safe to try again.
func (c chat) report(ctx context.Context, ticket string, cost client.Cost) (err error) {
	for attempt := range 3 {
		time.Sleep(time.Duration(attempt) * time.Second)
		if err = c.rlsd.Report(ctx, ticket, cost); err == nil {
			break
		}
	}
	return err
}
