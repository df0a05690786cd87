import java.io.*;
import java.nio.file.*;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ToolRunner;

/** Runs Hadoop's shell on each line of a file, "USER ARG...", and prints its output, errors and exit code. */
public class Shell {
  public static void main(String[] args) throws Exception {
    org.apache.logging.log4j.core.config.Configurator.setRootLevel(org.apache.logging.log4j.Level.OFF);
    PrintStream results = System.out;
    for (String line : Files.readAllLines(Path.of(args[0]))) {
      String[] words = line.split("\t");
      ByteArrayOutputStream out = new ByteArrayOutputStream(), err = new ByteArrayOutputStream();
      System.setIn(new ByteArrayInputStream("from stdin\n".getBytes()));
      System.setOut(new PrintStream(out, true, "UTF-8"));
      System.setErr(new PrintStream(err, true, "UTF-8"));
      PrivilegedExceptionAction<Integer> run = () -> ToolRunner.run(new FsShell(new Configuration()), Arrays.copyOfRange(words, 1, words.length));
      int code = UserGroupInformation.createRemoteUser(words[0]).doAs(run);
      results.print(out.toString("UTF-8") + "\u0001" + err.toString("UTF-8") + "\u0001" + code + "\u0002");
    }
    results.flush();
    System.exit(0);
  }
}
