import java.io.File;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.ToolRunner;

/** Obeys a line of its input at a time: a shell command, or a step in the writing of /stream. */
public class Clients {
  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.set("fs.defaultFS", args[0]);
    conf.set("dfs.blocksize", "102400");
    conf.set("dfs.client.retry.policy.enabled", "true");
    conf.set("dfs.client.retry.policy.spec", "200,300");
    conf.set("fs.hdfs.impl.disable.cache", "true");
    byte[] content = Files.readAllBytes(new File(args[1]).toPath());
    FSDataOutputStream stream = FileSystem.get(conf).create(new Path("/stream"));
    for (var lines = new java.util.Scanner(System.in); lines.hasNextLine(); ) {
      String[] words = lines.nextLine().split(" ");
      int status = 0;
      switch (words[0]) {
        case "write" -> {
          stream.write(content, (int) stream.getPos(), Integer.parseInt(words[1]));
          stream.hflush();
        }
        case "close" -> stream.close();
        default -> status = ToolRunner.run(new Configuration(conf), new FsShell(), words);
      }
      System.out.println("status " + status + "\0");
    }
  }
}
