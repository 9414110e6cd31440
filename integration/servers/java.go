package servers

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// briefJava are the options for a Java process that lives for minutes. In that time the optimizing compiler would cost
// more than it saves. A concurrent collector and the verification of classes would only take CPU time from the tests.
const briefJava = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"

// JavaLibraries installs artifacts, each GROUP:ARTIFACT:VERSION, with all that they need.
// It gives the folder that holds java and javac, and a class path.
func JavaLibraries(name string, artifacts ...string) (bin, classPath string, err error) {
	var dependencies, lastJar string
	for _, artifact := range artifacts {
		parts := strings.Split(artifact, ":")
		dependencies += fmt.Sprintf("<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>", parts[0], parts[1], parts[2])
		lastJar = "lib/" + parts[1] + "-" + parts[2] + ".jar"
	}
	dir, err := installOnce(name, lastJar, func(dir string) error {
		pom := "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>libraries</artifactId><version>1</version><dependencies>" +
			dependencies + "</dependencies></project>"
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom), 0o644)); err != nil {
			return err
		}
		return maven(dir, "dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib")
	})
	if err != nil {
		return "", "", err
	}
	java, err := java17()
	return filepath.Join(java.path(), "bin"), filepath.Join(dir, "lib/*"), err
}
