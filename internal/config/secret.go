package config

import (
	"slices"
	"strings"
	"unicode"
)

var (
	// secretEndings make a secret of any word that ends in them: "password", "userpassword".
	secretEndings = strings.Fields(`password passwd passphrase passcode secret token credential apikey privatekey privkey
		secretkey accesskey authkey passwordhash passhash pwhash pwdhash`)
	secretWords = strings.Fields("pwd pw otp totp cvv cvc cvv2 jwt")
	// secretLastWords are ordinary elsewhere in a name: "user_pass", but "pass_rate".
	secretLastWords = strings.Fields("pass salt pin")
	// secretQualifiers say which keys, codes and strings are secret: "api_key", but "meta_key".
	secretQualifiers = map[string][]string{
		"key": strings.Fields(`api private priv access auth activation encryption signing license licence session
			master client consumer ssh reset recovery webhook app crypto hmac aes rp`),
		"code":   strings.Fields("recovery backup reset verification activation auth security confirmation"),
		"string": {"authentication", "connection"},
		"answer": {"security"},
		"hash":   {"pass", "pin", "key", "reset", "auth", "remember"},
		"digest": {"pass", "pin", "key", "reset", "auth", "remember", "activation"},
	}
	// factsAbout end the name of a column that describes a secret without holding it: "token_count".
	factsAbout = strings.Fields(`count at on date time timestamp id type kind name length len size limit total used usage
		expires expiry expiration expired ttl lifetime enabled required changed updated created policy status
		attempts version symbol price url`)
	// amountsOf begin the name of a flag or a number: "has_password", "max_tokens".
	amountsOf = strings.Fields("is has num max min total input output prompt completion")
)

// LooksSecret says whether a column's name suggests a password, token, secret or key, or a hash of one.
func LooksSecret(column string) bool {
	words := splitWords(column)
	if len(words) == 0 {
		return false
	}
	last := words[len(words)-1]
	if slices.Contains(factsAbout, last) || slices.Contains(amountsOf, words[0]) {
		return false
	}
	for i, word := range words {
		word = strings.TrimSuffix(strings.TrimRight(word, "0123456789"), "s")
		endsSecretly := slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
		if endsSecretly || slices.Contains(secretWords, word) || i > 0 && slices.Contains(secretQualifiers[word], words[i-1]) {
			return true
		}
	}
	return slices.Contains(secretLastWords, last)
}

// splitWords cuts snake_case, kebab-case and camelCase into lower-case words.
func splitWords(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
