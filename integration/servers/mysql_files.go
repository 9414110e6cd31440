package servers

// DataDir is the folder of a private server's files, binlogs included. Stop the server before reading or changing them.
func (s *MySQLServer) DataDir() string { return s.launch.box.data }
