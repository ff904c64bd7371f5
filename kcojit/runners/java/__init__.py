"""JUnit under Maven and Gradle. A Java agent records it. This imports only the standard library."""
