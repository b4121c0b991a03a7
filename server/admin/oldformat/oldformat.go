// Package oldformat reads the two things from earlier releases that a migration cannot
// rewrite: the exports that people have kept, and the audit trail, which is never edited.
//
// Both hold messages of the admin API. Package migrate, which converts all other
// data, is on the lowest floor and may not depend on those messages.
package oldformat
