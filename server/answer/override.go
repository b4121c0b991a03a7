package answer

// OverrideHeaders names the headers that many frameworks let override a request's method. A client
// may repeat one, and frameworks differ in which value they take. So a gateway must not pass a value
// on to the API that rlsd has not seen.
func OverrideHeaders() [3]string {
	return [...]string{"x-http-method-override", "x-http-method", "x-method-override"}
}
